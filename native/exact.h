// Scalar kernels for values that float32 cannot carry: wide integers, float64 and large zero points.
#pragma once

#include "block.h"
#include "element.h"

namespace npl {

// Between integers of 8 bits or more, float32 and float64; null for any other type.
Kernel exact_cast(Type from, Type to);

// To a float32 that rounds again, to any narrower type, just as the original value would have.
Kernel cast_for_second_rounding(Type from);

// With int64 zero points if `wide_zero_points`, else float ones.
Kernel exact_dequantise(Type from, bool wide_zero_points);
Kernel exact_quantise(Type to, bool wide_zero_points);

}  // namespace npl
