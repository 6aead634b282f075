// The move kernel: looks at a block's strides, and picks the quickest way to rearrange it.
#pragma once

#include "rows.h"
#include "transpose.h"

namespace npl {
namespace {

template <int Width>
void fill_tails(const Block& block) {
  if (block.tail) fill_rows(block, block.count[0] * Width, block.tail * Width);
}

// Any strides at all, one element at a time.
template <int Width>
void gather(const Block& block) {
  // Where each element of a row has a source line to itself, going across the rows uses those lines up sooner.
  const int along = block.source_step[0] > kCacheLine && block.source_step[1] < kCacheLine && block.count[1] >= 8;
  const Index count = block.count[along], source_step = block.source_step[along],
              target_step = block.target_step[along];
  Block lines = block;
  lines.count[1] = block.count[!along];
  lines.source_step[1] = block.source_step[!along], lines.target_step[1] = block.target_step[!along];
  each_row(lines, [=](const Byte* source, Byte* target) {
    _Pragma("GCC unroll 4")
    for (Index i = 0; i < count; ++i) copy_fixed<Width>(source + i * source_step, target + i * target_step);
  });
  fill_tails<Width>(block);
}

// Whether every column can be read for `bytes`, which may be more than its elements take.
inline bool can_read(const Block& block, Index bytes) {
  Index highest = 0;
  for (int loop = 0; loop < kTileLoops; loop += 2)
    if (block.source_step[loop] > 0) highest += (block.count[loop] - 1) * block.source_step[loop];
  return highest + bytes <= block.source_end - block.source;
}

// The part of a block from `first` on, `count` long, along one loop.
inline Block part(Block block, int loop, Index first, Index count) {
  block.source += first * block.source_step[loop];
  block.target += first * block.target_step[loop];
  block.count[loop] = count;
  return block;
}

// The same elements from the last row to the first, which is no order to spill in.
inline Block with_rows_reversed(const Block& block) {
  Block reversed = part(block, 1, block.count[1] - 1, block.count[1]);
  reversed.source_step[1] = -block.source_step[1];
  reversed.target_step[1] = -block.target_step[1];
  reversed.may_spill = false;
  return reversed;
}

template <int Width>
Plane plane_of(const Block& block) {
  return {block.source,   block.target,         block.count[0],       block.count[0] + block.tail,
          block.count[1], block.source_step[0], block.target_step[1], block.pad,
          block.ahead};
}

template <int Width>
void each_plane(const Block& block, PlaneKernel kernel) {
  for (Index k = 0; k < block.count[2]; ++k) kernel(plane_of<Width>(part(block, 2, k, 1)));
}

template <int Width>
void transpose_squares(const Block& block) {
  using Wide = Squares<Width, kMoveBytes, true>;
  using Tall = Squares<Width, kMoveBytes, false>;
  const Plane plane = plane_of<Width>(block);
  const bool tall_fits = plane.rows >= Tall::kRows,
             prefers_tall = block.sweep == Sweep::kAlongFewColumns && Wide::kColumns > 8;
  if (plane.padded_columns >= Wide::kColumns && !(tall_fits && prefers_tall)) return Wide::transpose(plane, block);
  if (tall_fits) return Tall::transpose(plane, block);
  Squares<Width, kLaneBytes, true>::transpose(plane, block);
}

// False if the block is too small or too near the end of the buffer for vectors.
template <int Width>
bool transpose(const Block& block) {
  constexpr Index side = kLaneBytes / Width, step = kMoveBytes / Width;
  const Index columns = block.count[0], rows = block.count[1], row_bytes = (columns + block.tail) * Width;
  const bool dense_rows = block.target_step[1] == row_bytes;
  PlaneKernel pixels = dense_rows && rows >= step ? pixel_kernel<Width, true>(row_bytes) : nullptr;
  if (!pixels && !block.tail && columns >= step && rows * Width <= block.source_step[0])
    if (can_read(block, block.source_step[0])) pixels = pixel_kernel<Width, false>(block.source_step[0]);
  if (pixels) return each_plane<Width>(block, pixels), true;

  if (row_bytes >= kLaneBytes || block.may_spill) {
    if (rows < side && !can_read(block, kLaneBytes)) return false;
    return transpose_squares<Width>(block), true;
  }
  // Rows shorter than a lane spill into the rows after them, which are written later. The last go singly.
  const Index spilled = (kLaneBytes - 1) / row_bytes;
  if (!dense_rows || rows - spilled < side) return false;
  transpose_squares<Width>(part(block, 1, 0, rows - spilled));
  gather<Width>(part(block, 1, rows - spilled, spilled));
  return true;
}

template <int Width>
void move(const Block& block) {
  if (kScalar || block.target_step[0] != Width) return gather<Width>(block);
  if (block.source_step[1] == -Width && block.source_step[0] != Width) return move<Width>(with_rows_reversed(block));
  if constexpr (!kScalar)
    if (block.source_step[1] == Width && (block.source_step[0] != Width || block.count[0] == 1))
      if (transpose<Width>(block)) return;
  if (block.source_step[0] != Width) return gather<Width>(block);
  copy_rows(block, block.count[0] * Width);
  fill_tails<Width>(block);
}

}  // namespace
}  // namespace npl
