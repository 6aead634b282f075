// The kernels that one tile passes through, from the source to the target by way of scratch memory.
#pragma once

#include <vector>

#include "conversion.h"
#include "tiling.h"

namespace npl {

enum Memory { kSourceMemory, kTargetMemory, kScratchA, kScratchB };

// Where a tile is between two stages. Strides are per tile loop.
struct Place {
  Memory memory;
  PerLoop strides;
  Index width;
};

using LoopOrder = std::array<int, kTileLoops>;

struct Stage {
  enum Tail { kIgnoresTail, kWritesTail, kCarriesTail, kOnlyTail };

  Kernel kernel;
  Place from, to;
  // The tile loop behind each of the kernel's three.
  LoopOrder order;
  Tail tail;
  // The kernel counts a row in offsets rather than elements.
  bool counts_offsets;
  bool reads_scales;
};

struct Job {
  Nest nest;
  Tiling tiling;
  std::vector<Stage> stages;
};

// `streams` says that the target is too large for the cache, so that stores should pass it by.
Job make_job(const Nest& nest, const Plan& plan, const KernelSet& kernels, bool streams);

}  // namespace npl
