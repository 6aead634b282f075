#include "tiling.h"

#include <algorithm>
#include <cstdlib>

namespace npl {
namespace {

struct Run {
  Index elements;
  // The loop that would lengthen the run, or -1.
  int growing_loop;
};

// Follows loops that continue one another. `counts` are the loops' full lengths.
Run run_of(const PerLoop& extent, const PerLoop& counts, const PerLoop& strides, Index width, Index tail) {
  Index elements = 1;
  std::array<bool, kTileLoops> used{};
  for (int round = 0; round < kTileLoops; ++round) {
    for (int loop = 0; loop < kTileLoops; ++loop) {
      const bool has_tail = loop == 0 && tail;
      if (used[loop] || (counts[loop] == 1 && !has_tail) || std::abs(strides[loop]) != elements * width) continue;
      if (extent[loop] < counts[loop]) return {elements * extent[loop], loop};
      elements *= extent[loop] + (has_tail ? tail : 0);
      used[loop] = true;
    }
  }
  return {elements, -1};
}

// Removes and returns the loop with the smallest stride on one side. A broadcast counts as the largest.
Loop take_innermost(std::vector<Loop>& loops, Operand side) {
  if (loops.empty()) return {1, {0, 0, 0}};
  const auto distance = [=](const Loop& loop) { return std::uint64_t(std::abs(loop.stride[side])) - 1; };
  const auto found = std::min_element(loops.begin(), loops.end(),
                                      [&](const Loop& a, const Loop& b) { return distance(a) < distance(b); });
  const Loop loop = *found;
  loops.erase(found);
  return loop;
}

std::array<Loop, kTileLoops> take_tile_loops(std::vector<Loop>& loops, Index tail, const TileLimits& limits) {
  Loop row = {1, {limits.source_width, limits.target_width, 0}};
  if (!loops.empty()) row = loops.front(), loops.erase(loops.begin());
  const Index row_step = row.count > 1 ? std::abs(row.stride[kSource]) : 0;
  const bool transposes = std::any_of(loops.begin(), loops.end(), [&](const Loop& loop) {
    return loop.stride[kSource] && (!row_step || std::abs(loop.stride[kSource]) < row_step);
  });
  const Loop rows = take_innermost(loops, transposes ? kSource : kTarget);
  // The third loop goes to the side whose runs are still the shorter.
  const PerLoop counts = {row.count, rows.count, 1};
  const auto run_bytes = [&](Operand side, Index width, Index row_tail) {
    return width * contiguous_elements(counts, {row.stride[side], rows.stride[side], 0}, width, row_tail);
  };
  const bool for_source = run_bytes(kSource, limits.source_width, 0) < run_bytes(kTarget, limits.target_width, tail);
  return {row, rows, take_innermost(loops, for_source ? kSource : kTarget)};
}

// Doubles the tile, always along the loop that lengthens its shorter run.
PerLoop grown_extent(const Tiling& tiling, Index tail, const TileLimits& limits) {
  const PerLoop counts = {tiling.loops[0].count, tiling.loops[1].count, tiling.loops[2].count};
  // Starting from 8 keeps every row whole in bytes and in repeats of the padding pattern.
  PerLoop extent = {std::min<Index>(counts[0], 8), 1, 1};
  const auto grow = [&](int loop) {
    if (loop < 0 || extent[loop] == counts[loop]) return false;
    PerLoop larger = extent;
    larger[loop] = std::min(2 * extent[loop], counts[loop]);
    if ((larger[0] + tail) * larger[1] * larger[2] > limits.elements) return false;
    return extent = larger, true;
  };
  for (;;) {
    const Run source = run_of(extent, counts, tiling.strides(kSource), limits.source_width, 0);
    const Run target = run_of(extent, counts, tiling.strides(kTarget), limits.target_width, tail);
    const bool source_first =
        source.elements * limits.source_width * limits.target_preference < target.elements * limits.target_width;
    const Run &shorter = source_first ? source : target, &longer = source_first ? target : source;
    if (!(grow(shorter.growing_loop) || grow(longer.growing_loop) || grow(0) || grow(1) || grow(2))) return extent;
  }
}

void add_overlap(Tiling& tiling, Index tail, Index width) {
  const PerLoop counts = {tiling.loops[0].count, tiling.loops[1].count, tiling.loops[2].count};
  const int loop = run_of(tiling.extent, counts, tiling.strides(kTarget), width, tail).growing_loop;
  if (loop < 0 || tiling.loops[loop].stride[kTarget] <= 0) return;
  const Index stride = tiling.loops[loop].stride[kTarget], overlap = (kCacheLine - 1 + stride - 1) / stride;
  if (4 * overlap > tiling.extent[loop]) return;
  // An overlap that reaches the loop's end leaves nothing for another tile, and lets the rows run together.
  if (tiling.extent[loop] + overlap >= counts[loop]) {
    tiling.extent[loop] = counts[loop];
  } else {
    tiling.seam_loop = loop, tiling.overlap = overlap;
  }
}

}  // namespace

bool crowds_cache(const PerLoop& extent, const PerLoop& strides) {
  constexpr Index kSets = 64, kWays = 8;
  for (int loop = 0; loop < kTileLoops; ++loop) {
    const Index stride = std::abs(strides[loop]);
    if (stride <= kCacheLine) continue;
    Index lines_in_set[kSets] = {};
    for (Index turn = 0; turn < std::min(extent[loop], kSets * kWays); ++turn)
      if (++lines_in_set[turn * (stride % (kSets * kCacheLine)) / kCacheLine % kSets] >= kWays) return true;
  }
  return false;
}

Index contiguous_elements(const PerLoop& extent, const PerLoop& strides, Index width, Index tail) {
  return run_of(extent, extent, strides, width, tail).elements;
}

Tiling tile(const Nest& nest, const TileLimits& limits) {
  Tiling tiling;
  std::vector<Loop> outer = nest.loops;
  tiling.loops = take_tile_loops(outer, nest.tail, limits);
  tiling.extent = grown_extent(tiling, nest.tail, limits);
  if (limits.streams) add_overlap(tiling, nest.tail, limits.target_width);
  for (int loop = 0; loop < kTileLoops; ++loop) {
    const Index extent = tiling.extent[loop];
    Loop step = tiling.loops[loop];
    if (extent == step.count) continue;
    step.count = (step.count + extent - 1) / extent;
    for (Index& stride : step.stride) stride *= extent;
    tiling.steps.push_back({step, loop});
  }
  for (const Loop& loop : outer) tiling.steps.push_back({loop, -1});
  // Stores can wait in buffers but loads cannot, so tiles follow the source wherever there is one.
  const Operand side = limits.source_width ? kSource : kTarget;
  std::stable_sort(tiling.steps.begin(), tiling.steps.end(), [=](const TileStep& a, const TileStep& b) {
    return std::abs(a.loop.stride[side]) < std::abs(b.loop.stride[side]);
  });
  tiling.tiles = 1;
  for (const TileStep& step : tiling.steps) tiling.tiles *= step.loop.count;
  return tiling;
}

}  // namespace npl
