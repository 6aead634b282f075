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
  Tail tail = kIgnoresTail;
  // The kernel counts a row in offsets rather than elements.
  bool counts_offsets = false;
  bool reads_scales = false;
  Sweep sweep = Sweep::kAlongTarget;
};

// Split nibbles, gather, two conversions, split pixels, scatter, tails, and join or stream.
constexpr std::size_t kMaxStages = 8;

// If `streams`, the last stage stores past the cache.
std::vector<Stage> make_stages(const Plan& plan, const KernelSet& kernels,
                               const std::vector<ConversionStep>& conversion, const Tiling& tiling, Index tail,
                               bool streams);

}  // namespace npl
