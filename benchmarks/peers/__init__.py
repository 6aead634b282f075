"""Other ways to do the same conversions. Each module has `rival(case)`, which is None where it has none."""
