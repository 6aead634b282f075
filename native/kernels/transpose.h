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

  NPL_INLINE const Byte* column_or_pad(Index i, Index offset) const {
    return i < columns ? source + i * source_step + offset : pad;
  }
};

// One register walks from row to row. Left to itself, the compiler keeps an offset for each row, and spills them.
template <class Pointer>
NPL_INLINE Pointer take_and_advance(Pointer& pointer, Index step) {
  const Pointer taken = pointer;
  pointer = reinterpret_cast<Pointer>(reinterpret_cast<std::uintptr_t>(pointer) + step);
  __asm__("" : "+r"(pointer));
  return taken;
}

// Squares in a line: `count` of them, each `source`, `target` and `columns` on from the one before.
struct Walk {
  Index count, source, target, columns, phase;
};

constexpr Walk kOneSquare{1, 0, 0, 0, 0};
constexpr Index kShortLine = 5;
constexpr Index kStripBytes = 2048;

enum class Stores { kAllRows, kFirstRows, kLastRow };

// One square per lane. The lanes of a vector lie side by side along the row (Wide), or one below the other.
template <int Width, int Bytes, bool Wide>
struct Squares {
  using V = Elements<Width, Bytes>;
  static constexpr int kSide = kLaneBytes / Width, kLanes = Bytes / kLaneBytes;
  static constexpr int kColumns = Wide ? kSide * kLanes : kSide, kRows = Wide ? kSide : kSide * kLanes;
  // A square takes a part of each line that it reads, so it prefetches the same part of those lines.
  static constexpr int kPhases = kCacheLine / (kRows * Width), kPrefetches = (kColumns + kPhases - 1) / kPhases;

  template <bool Padded, Stores Kind>
  static NPL_INLINE void square(const Plane& at) {
    V registers[kSide];
    const Byte *low = at.source, *high = at.source;
    take_and_advance(high, (kColumns - kSide) * at.source_step);
    NPL_UNROLL
    for (int r = 0; r < kSide; ++r) {
      const Byte* first = Padded && r >= at.columns ? at.pad : take_and_advance(low, at.source_step);
      if constexpr (kColumns == kSide)
        registers[r] = load<V>(first);
      else
        registers[r] =
            load_lanes<V>(first, Padded && r + kSide >= at.columns ? at.pad : take_and_advance(high, at.source_step));
    }
    zip_rounds<log2_of(kSide)>(registers);
    const auto store_row = [&](Byte* to, int row) __attribute__((always_inline)) {
      if constexpr (Wide)
        store(to, registers[row]);
      else if (row < kSide)
        store_lane<0>(to, registers[row % kSide]);
      else
        store_lane<1>(to, registers[row % kSide]);
    };
    if constexpr (Kind == Stores::kLastRow) return store_row(at.target + (kRows - 1) * at.target_pitch, kRows - 1);
    Byte* target = at.target;
    _Pragma("GCC unroll 32")
    for (int row = 0; row < kRows; ++row) {
      if (Kind == Stores::kFirstRows && row >= at.rows) return;
      store_row(take_and_advance(target, at.target_pitch), row);
    }
  }

  template <bool Padded, Stores Kind>
  static void line(const Plane& first, const Walk& shared, Index phase) {
    Plane at = first;
    const Walk walk = shared;
    const Index stride = at.source_step > kCacheLine ? at.source_step : kCacheLine;
    for (Index left = walk.count; left; --left, phase += walk.phase) {
      if (at.ahead) {
        const Index column = phase % kPhases * kPrefetches;
        NPL_UNROLL
        for (int each = 0; each < kPrefetches; ++each)
          if (!Padded || column + each < at.columns) prefetch(at.source, at.ahead + (column + each) * stride);
      }
      square<Padded, Kind>(at);
      take_and_advance(at.source, walk.source), take_and_advance(at.target, walk.target);
      at.columns -= walk.columns;
    }
  }

  // Runs a line of squares that starts at column i and row j of plane k.
  static NPL_INLINE void run(const Block& block, Plane at, Index i, Index j, Index k, const Walk& walk, bool last_row) {
    take_and_advance(at.source, i * at.source_step + j * Width + k * block.source_step[2]);
    at.target += i * Width + j * at.target_pitch + k * block.target_step[2];
    at.columns -= i;
    const bool padded = at.columns - (walk.count - 1) * walk.columns < kColumns;
    const auto phase = Index(std::size_t(j) / kRows);
    if (at.rows < kRows)
      return (padded ? line<true, Stores::kFirstRows> : line<false, Stores::kFirstRows>)(at, walk, phase);
    if (padded) return line<true, Stores::kAllRows>(at, walk, phase);
    (last_row ? line<false, Stores::kLastRow> : line<false, Stores::kAllRows>)(at, walk, phase);
  }

  // A ragged edge is one more square that overlaps the one before it. Odd kernel windows leave just one row.
  static void transpose(const Plane& plane, const Block& block) {
    const Index last_i = plane.padded_columns > kColumns ? plane.padded_columns - kColumns : 0;
    const Index last_j = plane.rows > kRows ? plane.rows - kRows : 0, planes = block.count[2];
    const Index across = last_i / kColumns + 1, down = last_j / kRows + 1;
    const auto each_i = [&](auto visit) {
      for (Index i = 0; i < last_i + kColumns; i += kColumns) visit(least(i, last_i));
    };
    const auto each_j = [&](auto visit) {
      for (Index j = 0; j < last_j + kRows; j += kRows) visit(least(j, last_j), j == last_j + kRows - 1 && last_j);
    };
    // Rows that spill must be written in order, plane by plane.
    const bool spills = plane.padded_columns < kColumns;
    if (across < kShortLine && down < kShortLine && planes > across && planes > down && !(spills && last_j)) {
      const Walk walk{planes, block.source_step[2], block.target_step[2], 0, 0};
      each_j([&](Index j, bool last_row) { each_i([&](Index i) { run(block, plane, i, j, 0, walk, last_row); }); });
      return;
    }
    // A short line is mostly its call, so lines take the long way, in strips that stay in the cache.
    const bool along_source = block.sweep != Sweep::kAlongTarget && down > 2;
    const bool goes_down = spills || along_source || (across < kShortLine && down > across);
    const Index length = goes_down ? down : across, passes = goes_down ? across : down;
    const bool in_strips = !along_source && passes < kShortLine && (goes_down ? last_i : last_j);
    const Index strip = in_strips ? kStripBytes / (kSide * Bytes) : length;
    for (Index k = 0; k < planes; ++k) {
      for (Index first = 0; first < length; first += strip) {
        const Index count = least(strip, length - first);
        const bool ends = first + count == length;
        if (goes_down) {
          each_i([&](Index i) {
            run(block, plane, i, first * kRows, k, {count, kRows * Width, kRows * plane.target_pitch, 0, 1}, false);
            if (ends && last_j % kRows) run(block, plane, i, last_j, k, kOneSquare, last_j % kRows == 1);
          });
        } else {
          each_j([&](Index j, bool last_row) {
            const Walk walk{count, kColumns * plane.source_step, kColumns * Width, kColumns, 0};
            run(block, plane, first * kColumns, j, k, walk, last_row);
            if (ends && last_i % kColumns) run(block, plane, last_i, j, k, kOneSquare, last_row);
          });
        }
      }
    }
  }
};

// Target rows of exactly Channels elements that follow one another, as pixels do.
template <int Width, int Channels>
void interleave(const Plane plane) {
  using V = Elements<Width, kMoveBytes>;
  constexpr Index step = kMoveBytes / Width;
  for (Index j = 0, last = plane.rows - step;; j = least(j + step, last)) {
    V registers[Channels];
    NPL_UNROLL
    for (int c = 0; c < Channels; ++c) registers[c] = load<V>(plane.column_or_pad(c, j * Width));
    regroup<true>(registers);
    Byte* target = plane.target + j * Channels * Width;
    NPL_UNROLL
    for (int c = 0; c < Channels; ++c) store_lane<0>(target + c * kLaneBytes, registers[c]);
    if constexpr (kMoveBytes > kLaneBytes) {
      NPL_UNROLL
      for (int c = 0; c < Channels; ++c) store_lane<1>(target + (Channels + c) * kLaneBytes, registers[c]);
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
    NPL_UNROLL
    for (int c = 0; c < Channels; ++c)
      registers[c] =
          load_lanes<V>(source + c * kLaneBytes, source + (c + (kMoveBytes > kLaneBytes) * Channels) * kLaneBytes);
    regroup<false>(registers);
    NPL_UNROLL
    for (int c = 0; c < Channels; ++c)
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
    return pixel_kernel < Width, Interleave, Channels<4 ? Channels + 1 : 2 * Channels>(bytes);
  }
}

}  // namespace
}  // namespace npl
