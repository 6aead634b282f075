// A nest with its tiles and their stages, chosen for where in the memory hierarchy the tensor lies.
#pragma once

#include "pipeline.h"

namespace npl {

enum class Residence { kNearCache, kFarCache, kMemory };

struct Job {
  Nest nest;
  Tiling tiling;
  std::vector<Stage> stages;
  // How many tiles ahead the source is prefetched; 0 where that does not pay.
  Index prefetch_lead;
};

Job make_job(const Nest& nest, const Plan& plan, const KernelSet& kernels, Residence residence);

}  // namespace npl
