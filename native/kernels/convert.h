// Casts and (de)quantisation along contiguous rows. One side is always float32.
#pragma once

#include "codecs.h"

namespace npl {
namespace {

struct Scale {
  Floats scale, zero_point;
};

// The scales of one row: none, one for the row, adjacent in their table, or `step` apart.
enum class Scales { kNone, kShared, kAdjacent, kSpread };

template <Scales Kind>
struct RowScales {
  const float* scales;
  const float* zero_points;
  Index step;
  Scale shared;

  NPL_INLINE RowScales(const float* first_scale, const float* first_zero_point, Index scale_step)
      : scales(first_scale), zero_points(first_zero_point), step(scale_step), shared{} {
    if (Kind == Scales::kShared) shared = {splat(*scales), splat(*zero_points)};
  }

  NPL_INLINE Scale some(Index i, Index count) const {
    if (Kind == Scales::kNone || Kind == Scales::kShared) return shared;
    float gathered[2][kLanes];
    for (Index lane = 0; lane < kLanes; ++lane) {
      const Index entry = (i + least(lane, count - 1)) * step;
      gathered[0][lane] = scales[entry], gathered[1][lane] = zero_points[entry];
    }
    return {load<Floats>(gathered[0]), load<Floats>(gathered[1])};
  }

  NPL_INLINE Scale at(Index i) const {
    return Kind == Scales::kAdjacent ? Scale{load<Floats>(scales + i), load<Floats>(zero_points + i)} : some(i, kLanes);
  }
};

// A ragged end is one more vector that overlaps the one before. A row shorter than that is copied aside.
template <class From, class To, Scales Kind, class Operation>
NPL_INLINE void convert_row(const Byte* source, Byte* target, Index count, Index ahead,
                            const RowScales<Kind>& scales, Operation operation) {
  const auto one_vector = [&](Index i) __attribute__((always_inline)) {
    To::encode(target + i * To::kBytes, operation(From::decode(source + i * From::kBytes), scales.at(i)));
  };
  if (__builtin_expect(count < kLanes, 0)) {
    Byte aside[kVectorBytes] = {};
    __builtin_memcpy(aside, source, count * From::kBytes & (kVectorBytes - 1));
    To::encode(aside, operation(From::decode(aside), scales.some(0, count)));
    __builtin_memcpy(target, aside, count * To::kBytes & (kVectorBytes - 1));
    return;
  }
  Index i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    prefetch(source + i * From::kBytes, ahead);
    one_vector(i);
    one_vector(i + kLanes);
  }
  if (i + kLanes < count) one_vector(i);
  if (i < count) one_vector(count - kLanes);
}

template <class From, class To, Scales Kind, class Operation>
void convert_rows(const Block& shared, Operation operation) {
  const Block block = shared;
  const float* zero_points = static_cast<const float*>(block.zero_points);
  for (Index k = 0; k < block.count[2]; ++k) {
    for (Index j = 0; j < block.count[1]; ++j) {
      const Index entry = Kind == Scales::kNone ? 0 : k * block.scale_step[2] + j * block.scale_step[1];
      convert_row<From, To>(block.source + k * block.source_step[2] + j * block.source_step[1],
                            block.target + k * block.target_step[2] + j * block.target_step[1], block.count[0], block.ahead,
                            RowScales<Kind>(block.scales + entry, zero_points + entry, block.scale_step[0]), operation);
    }
  }
}

// Rows of one or two vectors that all have the same scales, as when a few channels are innermost.
template <class From, class To, class Operation>
void convert_short_rows(const Block& shared, Operation operation) {
  const Block block = shared;
  const Index last = block.count[0] - kLanes;
  const RowScales<Scales::kAdjacent> scales(block.scales, static_cast<const float*>(block.zero_points), 1);
  const Scale head = scales.at(0), end = scales.at(last);
  each_row(block, [&](const Byte* source, Byte* target) __attribute__((always_inline)) {
    To::encode(target, operation(From::decode(source), head));
    To::encode(target + last * To::kBytes, operation(From::decode(source + last * From::kBytes), end));
  });
}

template <class From, class To, class Operation>
void convert_scaled(const Block& block, Operation operation) {
  if (block.scale_step[0] == 0) return convert_rows<From, To, Scales::kShared>(block, operation);
  if (block.scale_step[0] != 1) return convert_rows<From, To, Scales::kSpread>(block, operation);
  if (block.count[0] >= kLanes && block.count[0] <= 2 * kLanes && !block.scale_step[1] && !block.scale_step[2])
    return convert_short_rows<From, To>(block, operation);
  convert_rows<From, To, Scales::kAdjacent>(block, operation);
}

template <class From>
void decode(const Block& block) {
  convert_rows<From, Single, Scales::kNone>(block, [](Floats values, Scale) { return values; });
}

template <class To>
void encode(const Block& block) {
  if (!To::kInteger && !block.rounding.saturate)
    return convert_rows<Single, To, Scales::kNone>(block, [](Floats values, Scale) { return values; });
  convert_rows<Single, To, Scales::kNone>(block, [](Floats values, Scale) {
    return clamped(To::kInteger ? without_nan(values) : values, To::kLow, To::kHigh);
  });
}

template <class From>
void dequantise(const Block& block) {
  convert_scaled<From, Single>(block, [](Floats codes, Scale by) { return (codes - by.zero_point) * by.scale; });
}

template <class To>
NPL_INLINE Floats quantised(Floats values, Scale by, Rounding rounding) {
  Floats scaled = rounding.multiply ? values * by.scale : values / by.scale;
  // Subtracting keeps the sign of a zero.
  if (!To::kInteger) return clamped(scaled - (0.0f - by.zero_point), To::kLow, To::kHigh);
  scaled = without_nan(scaled);
  if (rounding.zero_point_first) scaled += by.zero_point;
  scaled = rounding.ties_away ? round_ties_away(scaled) : round_to_even(scaled);
  if (!rounding.zero_point_first) scaled += by.zero_point;
  return clamped(scaled, To::kLow, To::kHigh);
}

template <class To>
void quantise(const Block& block) {
  const Rounding rounding = block.rounding;
  if (!rounding.multiply && !rounding.ties_away && !rounding.zero_point_first)
    return convert_scaled<Single, To>(block, [](Floats values, Scale by) { return quantised<To>(values, by, {}); });
  convert_scaled<Single, To>(block, [=](Floats values, Scale by) { return quantised<To>(values, by, rounding); });
}

}  // namespace
}  // namespace npl
