// Transposes: the source is contiguous across rows, and the target along them.
//
// A "column" is one position along the target's rows, and so one contiguous run of the source.
// Columns past `count` are the row's tail; they load from the padding pattern, so padding costs no pass.
#pragma once

#include "zip.h"

namespace npl {
namespace {

struct Plane {
  const Byte* source;
  Byte* target;
  Index columns, padded_columns, rows;
  Index source_step, target_pitch;
  const Byte* pad;
  Index ahead;

  NPL_INLINE const Byte* column(Index i, Index offset) const { return source + i * source_step + offset; }
  NPL_INLINE const Byte* column_or_pad(Index i, Index offset) const { return i < columns ? column(i, offset) : pad; }

  NPL_INLINE void prefetch_columns(Index first, Index count, Index offset) const {
    const Index span = (least(first + count, columns) - first) * source_step;
    const Index step = source_step > kCacheLine ? source_step : kCacheLine;
    for (Index at = 0; at < span; at += step) prefetch(column(first, offset) + at, ahead);
  }
};

// One square per lane. The lanes of a vector lie side by side along the row (Wide), or one below the other.
template <int Width, int Bytes, bool Wide>
struct Squares {
  using V = Elements<Width, Bytes>;
  static constexpr int kSide = kLaneBytes / Width, kLanes = Bytes / kLaneBytes;
  static constexpr int kColumns = Wide ? kSide * kLanes : kSide, kRows = Wide ? kSide : kSide * kLanes;

  // Stores the first `rows` rows at column i and row j.
  template <bool Padded>
  static NPL_INLINE void run(const Plane& plane, Index i, Index j, Index rows) {
    V registers[kSide];
    const auto column = [&](int r) {
      return Padded ? plane.column_or_pad(i + r, j * Width) : plane.column(i + r, j * Width);
    };
    NPL_UNROLL for (int r = 0; r < kSide; ++r)
      registers[r] = Wide ? load_lanes<V>(column(r), column(r + kColumns - kSide)) : load<V>(column(r));
    zip_rounds<log2_of(kSide)>(registers);
    Byte* target = plane.target + j * plane.target_pitch + i * Width;
    NPL_UNROLL for (int r = 0; r < kSide; ++r) {
      if (r >= rows) return;
      if constexpr (Wide) store(target + r * plane.target_pitch, registers[r]);
      else store_lane<0>(target + r * plane.target_pitch, registers[r]);
    }
    if constexpr (kRows > kSide) {
      NPL_UNROLL for (int r = 0; r < kSide; ++r) store_lane<1>(target + (kSide + r) * plane.target_pitch, registers[r]);
    }
  }

  // A ragged edge is one more step that overlaps the one before it.
  template <bool Padded, bool FewRows>
  static void sweep(const Plane& shared, Index planes, Index source_plane, Index target_plane) {
    Plane plane = shared;
    const Index last_i = plane.padded_columns > kColumns ? plane.padded_columns - kColumns : 0;
    const Index last_j = FewRows ? 0 : plane.rows - kRows;
    for (Index k = 0; k < planes; ++k) {
      plane.source = shared.source + k * source_plane;
      plane.target = shared.target + k * target_plane;
      for (Index j = 0;; j = least(j + kRows, last_j)) {
        for (Index i = 0;; i = least(i + kColumns, last_i)) {
          if (plane.ahead && j * Width % kCacheLine < kRows * Width) plane.prefetch_columns(i, kColumns, j * Width);
          run<Padded>(plane, i, j, FewRows ? plane.rows : kRows);
          if (i == last_i) break;
        }
        if (j == last_j) break;
      }
    }
  }

  static void transpose(const Plane& plane, const Block& block) {
    const bool padded = plane.columns < plane.padded_columns || plane.columns < kColumns;
    const auto chosen = plane.rows < kRows ? (padded ? sweep<true, true> : sweep<false, true>)
                                           : (padded ? sweep<true, false> : sweep<false, false>);
    chosen(plane, block.count[2], block.source_step[2], block.target_step[2]);
  }
};

// Target rows of exactly Channels elements that follow one another, as pixels do.
template <int Width, int Channels>
void interleave(const Plane plane) {
  using V = Elements<Width, kMoveBytes>;
  constexpr Index step = kMoveBytes / Width;
  for (Index j = 0, last = plane.rows - step;; j = least(j + step, last)) {
    V registers[Channels];
    NPL_UNROLL for (int c = 0; c < Channels; ++c) registers[c] = load<V>(plane.column_or_pad(c, j * Width));
    regroup<true>(registers);
    Byte* target = plane.target + j * Channels * Width;
    NPL_UNROLL for (int c = 0; c < Channels; ++c) store_lane<0>(target + c * kLaneBytes, registers[c]);
    if constexpr (kMoveBytes > kLaneBytes) {
      NPL_UNROLL for (int c = 0; c < Channels; ++c) store_lane<1>(target + (Channels + c) * kLaneBytes, registers[c]);
    }
    if (j == last) break;
  }
}

// Source pixels of Channels elements that follow one another; the first `rows` of each are wanted.
template <int Width, int Channels>
void deinterleave(const Plane plane) {
  using V = Elements<Width, kMoveBytes>;
  constexpr Index step = kMoveBytes / Width;
  for (Index i = 0, last = plane.columns - step;; i = least(i + step, last)) {
    V registers[Channels];
    const Byte* source = plane.source + i * Channels * Width;
    NPL_UNROLL for (int c = 0; c < Channels; ++c)
      registers[c] = load_lanes<V>(source + c * kLaneBytes, source + (c + (kMoveBytes > kLaneBytes) * Channels) * kLaneBytes);
    regroup<false>(registers);
    NPL_UNROLL for (int c = 0; c < Channels; ++c)
      if (c < plane.rows) store(plane.target + c * plane.target_pitch + i * Width, registers[c]);
    if (i == last) break;
  }
}

using PlaneKernel = void (*)(Plane);

// The kernel for pixels that are `bytes` apart, if they are too short for a square.
template <int Width, bool Interleave, int Channels = 2>
PlaneKernel pixel_kernel(Index bytes) {
  if constexpr (Channels > 8) {
    return nullptr;
  } else {
    if constexpr (Channels == 3 ? kShufflesBytes : Channels * Width < kLaneBytes)
      if (bytes == Channels * Width) return Interleave ? interleave<Width, Channels> : deinterleave<Width, Channels>;
    return pixel_kernel<Width, Interleave, Channels < 4 ? Channels + 1 : 2 * Channels>(bytes);
  }
}

}  // namespace
}  // namespace npl
