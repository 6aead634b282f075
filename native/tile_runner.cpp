#include "tile_runner.h"

#include <algorithm>
#include <cstring>

#include "knob.h"

namespace npl {
namespace {

// Makes one long row of a block's rows, for as long as they follow one another on every side.
void join_rows(Block& block) {
  for (int joins = 1; joins < kTileLoops && !block.tail; ++joins) {
    const Index count = block.count[0];
    const bool follows = block.source_step[1] == count * block.source_step[0] &&
                         block.target_step[1] == count * block.target_step[0] &&
                         block.scale_step[1] == count * block.scale_step[0];
    if (!follows) return;
    block.count[0] *= block.count[1];
    block.count[1] = block.count[2], block.count[2] = 1;
    for (Index* steps : {block.source_step, block.target_step, block.scale_step}) steps[1] = steps[2];
  }
}

}  // namespace

TileRunner::TileRunner(const Plan& plan, const Buffers& buffers) : plan_(plan), buffers_(buffers) {
  std::uint64_t pattern = plan.pad;
  for (int bits = 8 * kTypes[plan.target.type].bytes; bits < 64; bits *= 2) pattern |= pattern << bits;
  for (Index at = 0; at < kPadBytes; at += sizeof pattern) std::memcpy(pad_ + at, &pattern, sizeof pattern);
}

void TileRunner::run(const Job& job, Index first_tile, Index end_tile) {
  const Tiling& tiling = job.tiling;
  const std::size_t depth = tiling.steps.size();
  Index turn[kMaxLoops];
  Index offset[kOperands] = {job.nest.offset[kSource], job.nest.offset[kTarget], job.nest.offset[kScale]};
  PerLoop begin{};
  const auto advance = [&](std::size_t level, Index turns) {
    const TileStep& step = tiling.steps[level];
    turn[level] += turns;
    for (int operand = 0; operand < kOperands; ++operand) offset[operand] += turns * step.loop.stride[operand];
    if (step.tile_loop >= 0) begin[step.tile_loop] = turn[level] * tiling.extent[step.tile_loop];
  };
  for (Index level = 0, rest = first_tile; level < Index(depth); rest /= tiling.steps[level++].loop.count) {
    turn[level] = 0;
    advance(level, rest % tiling.steps[level].loop.count);
  }
  for (Index number = first_tile; number < end_tile; ++number) {
    Tile tile{{offset[kSource], offset[kTarget], offset[kScale]}, {}, 0, 0};
    for (int loop = 0; loop < kTileLoops; ++loop)
      tile.count[loop] = std::min(tiling.extent[loop], tiling.loops[loop].count - begin[loop]);
    if (begin[0] + tile.count[0] == tiling.loops[0].count) tile.tail = job.nest.tail;
    for (std::size_t level = 0; level < depth; ++level) {
      const bool carries = turn[level] + 1 == tiling.steps[level].loop.count;
      advance(level, carries ? -turn[level] : 1);
      if (!carries) break;
    }
    tile.ahead = (offset[kSource] - tile.offset[kSource]) / (plan_.source.nibbles ? 2 : 1);
    for (const Stage& stage : job.stages) run_stage(job, stage, tile);
  }
}

void TileRunner::run_stage(const Job& job, const Stage& stage, const Tile& tile) {
  if (stage.tail == Stage::kOnlyTail && !tile.tail) return;
  Block block{};
  for (int loop = 0; loop < kTileLoops; ++loop) {
    const int tile_loop = stage.order[loop];
    block.count[loop] = tile.count[tile_loop];
    block.source_step[loop] = stage.from.strides[tile_loop];
    block.target_step[loop] = stage.to.strides[tile_loop];
    if (stage.reads_scales) block.scale_step[loop] = job.tiling.loops[tile_loop].stride[kScale];
  }
  block.pad = pad_;
  block.rounding = plan_.rounding;
  if (stage.reads_scales) {
    block.scales = buffers_.scales + tile.offset[kScale];
    block.zero_points = static_cast<const Byte*>(buffers_.zero_points) + tile.offset[kScale] * (plan_.wide_zero_points ? 8 : 4);
  }

  Index target_offset = stage.to.memory == kTargetMemory ? tile.offset[kTarget] : 0;
  if (stage.tail == Stage::kWritesTail) block.tail = tile.tail;
  if (stage.tail == Stage::kCarriesTail) block.count[0] += tile.tail;
  if (stage.tail == Stage::kOnlyTail) target_offset += block.count[0] * stage.to.width, block.count[0] = tile.tail;
  if (stage.to.memory != kTargetMemory) {
    block.target = scratch(stage.to.memory) + target_offset;
  } else {
    block.target = buffers_.target + (target_offset >> plan_.target.nibbles);
    block.target_half = target_offset & plan_.target.nibbles;
  }
  if (stage.from.memory == kSourceMemory) {
    block.source = buffers_.source + (tile.offset[kSource] >> plan_.source.nibbles);
    block.source_half = tile.offset[kSource] & plan_.source.nibbles;
    block.source_end = buffers_.source + buffers_.source_bytes;
    static const long k = knob("K_AHEAD", 1);
    block.ahead = tile.ahead * k;
  } else if (stage.from.memory == kTargetMemory) {
    block.source = block.target;
  } else {
    block.source = scratch(stage.from.memory);
    block.source_end = block.source + sizeof scratch_[0];
  }
  // One element has no step of its own, and kernels for contiguous rows assume theirs.
  if (block.count[0] == 1 && !block.tail) block.source_step[0] = stage.from.width, block.target_step[0] = stage.to.width;
  join_rows(block);
  if (stage.counts_offsets) block.count[0] *= stage.to.width;
  stage.kernel(block);
}

}  // namespace npl
