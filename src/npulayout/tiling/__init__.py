"""Plan, check, simulate and generate the tilings of Ascend C kernels."""
