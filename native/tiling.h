// Cuts a nest into tiles that fit the first-level cache and are made of long runs on both sides.
#pragma once

#include <array>
#include <vector>

#include "plan.h"

namespace npl {

using PerLoop = std::array<Index, kTileLoops>;

// The most that a tile may take in scratch memory, at its widest type and with its row tails.
constexpr Index kScratchBytes = 32 * 1024;

// One step from tile to tile. `tile_loop` is the loop of the tile that it continues, or -1.
struct TileStep {
  Loop loop;
  int tile_loop;
};

struct Tiling {
  // Loop 0 is the target's innermost. Loop 1 is the source's innermost, where that is another.
  std::array<Loop, kTileLoops> loops;
  PerLoop extent;
  // Fastest first.
  std::vector<TileStep> steps;
  Index tiles;
  // Along `seam_loop`, a tile also makes the first `overlap` turns of the next, to finish its last cache line.
  int seam_loop = -1;
  Index overlap = 0;

  PerLoop extent_with_overlap() const {
    PerLoop larger = extent;
    if (overlap) larger[seam_loop] += overlap;
    return larger;
  }

  PerLoop strides(Operand operand) const {
    return {loops[0].stride[operand], loops[1].stride[operand], loops[2].stride[operand]};
  }
};

struct TileLimits {
  Index source_width, target_width;
  // Elements in a tile, row tails included.
  Index elements;
  // How many times as long as the source's runs the target's should be.
  Index target_preference;
  bool streams;
};

Tiling tile(const Nest& nest, const TileLimits& limits);

// Whether more of a tile's runs fall into one set of the first-level cache than it has ways.
bool crowds_cache(const PerLoop& extent, const PerLoop& strides);

// How many elements of a tile lie next to one another, where each takes `width` and rows have a `tail`.
Index contiguous_elements(const PerLoop& extent, const PerLoop& strides, Index width, Index tail = 0);

}  // namespace npl
