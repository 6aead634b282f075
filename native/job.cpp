#include "job.h"

#include <algorithm>
#include <cstdlib>

namespace npl {
namespace {

// A small tile lets the loads of the next overlap the stores of this one.
constexpr Index kSmallTileBytes = 8 * 1024;
// A transpose needs more to have long runs on both sides, and two scratch tiles must still fit the cache.
constexpr Index kMediumTileBytes = 16 * 1024;
// With no scratch memory, and few enough runs for the hardware's prefetcher, size only saves calls.
constexpr Index kLargeTileBytes = 128 * 1024;
constexpr Index kPrefetchedRuns = 32;
constexpr Index kPrefetchedRowBytes = 1024;
// Shorter runs are mostly parts of lines, which streaming makes slower.
constexpr Index kStreamedRunBytes = 256;
// Loads pause while a tile is streamed out, so the next one alone does not keep memory busy.
constexpr Index kStreamingLead = 2;

static_assert(2 * kMediumTileBytes <= kScratchBytes, "a tile and its overlap must fit in scratch memory");

class JobMaker {
 public:
  JobMaker(const Nest& nest, const Plan& plan, const KernelSet& kernels)
      : nest_(nest), plan_(plan), kernels_(kernels), conversion_(conversion_steps(plan, kernels)) {}

  Job make(Residence residence) const {
    const Job large = attempt(kLargeTileBytes, 1, false, residence == Residence::kMemory);
    const Index source_runs = runs(large, kSource), target_runs = runs(large, kTarget);
    const bool transposes = std::abs(large.tiling.loops[0].stride[kSource]) != plan_.source.width();
    // One side is a single run and the other a few, as with blocked channels.
    const bool few_runs =
        std::min(source_runs, target_runs) <= 1 && std::max(source_runs, target_runs) <= kPrefetchedRuns;
    // A transpose of two long loops, as from NCHW to NHWC.
    const bool matrix = transposes && !few_runs && large.tiling.extent[2] == 1;

    if (residence == Residence::kMemory && !plan_.target.nibbles) {
      const bool scatters = matrix || (transposes && target_runs > 1);
      const Job streamed = attempt(scatters ? kMediumTileBytes : kSmallTileBytes, matrix ? 2 : 1, true, true);
      if (has_streamable_runs(streamed)) return streamed;
    }
    const bool long_rows = !transposes && large.tiling.extent[0] * plan_.source.width() >= kPrefetchedRowBytes;
    if ((few_runs || long_rows) && large.stages.size() == 1) return large;
    const bool outruns_prefetcher = matrix || (!few_runs && !transposes);
    const bool prefetches =
        residence == Residence::kMemory || (residence == Residence::kFarCache && outruns_prefetcher);
    const bool medium = few_runs || matrix || !conversion_.empty();
    return attempt(medium ? kMediumTileBytes : kSmallTileBytes, 1, false, prefetches);
  }

 private:
  Job attempt(Index tile_bytes, Index target_preference, bool streams, bool prefetches) const {
    Index widest = std::max(plan_.source.width(), plan_.target.width());
    for (const ConversionStep& step : conversion_) widest = std::max(widest, step.result_bytes);
    const Tiling tiling =
        tile(nest_, {plan_.source.width(), plan_.target.width(), tile_bytes / widest, target_preference, streams});
    const Index lead = streams ? kStreamingLead : prefetches;
    return {nest_, tiling, make_stages(plan_, kernels_, conversion_, tiling, nest_.tail, streams), lead};
  }

  Index run_length(const Job& job, Operand side) const {
    const Index width = (side == kSource ? plan_.source : plan_.target).width();
    return contiguous_elements(job.tiling.extent, job.tiling.strides(side), width, side == kTarget ? nest_.tail : 0);
  }

  bool has_streamable_runs(const Job& job) const {
    const Index width = plan_.target.width();
    return job.tiling.loops[0].stride[kTarget] == width && run_length(job, kTarget) * width >= kStreamedRunBytes;
  }

  Index runs(const Job& job, Operand side) const {
    const PerLoop& extent = job.tiling.extent;
    return extent[0] * extent[1] * extent[2] / run_length(job, side);
  }

  const Nest& nest_;
  const Plan& plan_;
  const KernelSet& kernels_;
  const std::vector<ConversionStep> conversion_;
};

Job fill_job(const Nest& nest, const Plan& plan, const KernelSet& kernels) {
  const Tiling tiling = tile(nest, {0, 1, kLargeTileBytes, 1, false});
  const Place target{kTargetMemory, tiling.strides(kTarget), 1};
  return {nest, tiling, {{plan.target.nibbles ? kernels.fill_nibbles : kernels.fill, target, target, {0, 1, 2}}}, 0};
}

}  // namespace

Job make_job(const Nest& nest, const Plan& plan, const KernelSet& kernels, Residence residence) {
  return nest.fill ? fill_job(nest, plan, kernels) : JobMaker(nest, plan, kernels).make(residence);
}

}  // namespace npl
