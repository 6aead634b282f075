// The kernels that turn a plan's source type into its target type.
#pragma once

#include <vector>

#include "kernel_set.h"
#include "plan.h"

namespace npl {

struct ConversionStep {
  Kernel kernel;
  Index result_bytes;
  bool reads_scales;
};

// No step for a plain move, and never more than two: all types meet at float32.
std::vector<ConversionStep> conversion_steps(const Plan& plan, const KernelSet& kernels);

}  // namespace npl
