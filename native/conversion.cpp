#include "conversion.h"

#include <stdexcept>

#include "exact.h"

namespace npl {
namespace {

bool has_vector_kernels(Type type) { return type < kVectorTypeCount; }

// Scales apply to a float32 first, and that rounding is part of their definition.
Kernel to_float32(Type from, const KernelSet& kernels) {
  return has_vector_kernels(from) ? kernels.decode[from] : exact_cast(from, kFloat32);
}

Kernel from_float32(Type to, const KernelSet& kernels) {
  return has_vector_kernels(to) ? kernels.encode[to] : exact_cast(kFloat32, to);
}

}  // namespace

std::vector<ConversionStep> conversion_steps(const Plan& plan, const KernelSet& kernels) {
  const Type from = plan.source.type, to = plan.target.type;
  const Index to_bytes = kTypes[to].bytes;
  const bool wide = plan.wide_zero_points;
  if (plan.scaling == Scaling::kNone) {
    if (from == to) return {};
    // float32 rounds an int32 only where a narrow integer saturates anyway.
    const bool saturates_first = from == kInt32 && kTypes[to].integer && to_bytes <= 2;
    if (!kTypes[from].fits_float32 && to != kFloat32 && !saturates_first) {
      if (const Kernel direct = exact_cast(from, to)) return {{direct, to_bytes, false}};
      return {{cast_for_second_rounding(from), 4, false}, {from_float32(to, kernels), to_bytes, false}};
    }
  }
  std::vector<ConversionStep> steps;
  if (plan.scaling == Scaling::kDequantise)
    steps.push_back(
        {has_vector_kernels(from) && !wide ? kernels.dequantise[from] : exact_dequantise(from, wide), 4, true});
  else if (from != kFloat32)
    steps.push_back({to_float32(from, kernels), 4, false});
  if (plan.scaling == Scaling::kQuantise)
    steps.push_back(
        {has_vector_kernels(to) && !wide ? kernels.quantise[to] : exact_quantise(to, wide), to_bytes, true});
  else if (to != kFloat32)
    steps.push_back({from_float32(to, kernels), to_bytes, false});
  for (const ConversionStep& step : steps)
    if (!step.kernel) throw std::invalid_argument("no kernel converts between these element types");
  return steps;
}

}  // namespace npl
