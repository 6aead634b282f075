#include "pipeline.h"

#include <algorithm>
#include <cstdlib>

#include "knob.h"

namespace npl {
namespace {

constexpr LoopOrder kTileOrder = {0, 1, 2};
// Rows of at least this many elements fill the vectors of a conversion.
constexpr Index kShortRow = 8;
constexpr Index kLongRow = 64;

// The tile's loops by ascending stride, but with `first` in front.
LoopOrder order_by(const PerLoop& strides, const PerLoop& extent, int first) {
  LoopOrder order = kTileOrder;
  const auto rank = [&](int loop) {
    return loop == first ? 0 : extent[loop] == 1 || !strides[loop] ? INT64_MAX : std::abs(strides[loop]);
  };
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return rank(a) < rank(b); });
  return order;
}

class PipelineBuilder {
 public:
  PipelineBuilder(const Job& job, const Plan& plan, const KernelSet& kernels)
      : plan_(plan), kernels_(kernels), extent_(job.tiling.extent), tail_(job.nest.tail),
        scale_strides_(job.tiling.strides(kScale)),
        source_{kSourceMemory, job.tiling.strides(kSource), plan.source.width()},
        target_{kTargetMemory, job.tiling.strides(kTarget), plan.target.width()},
        source_order_(order_by(source_.strides, extent_, -1)), target_order_(order_by(target_.strides, extent_, 0)),
        at_(source_) {}

  std::vector<Stage> build(const std::vector<ConversionStep>& conversion, bool streams) {
    const Index target_run = contiguous_elements(extent_, target_.strides, target_.width, tail_) * target_.width;
    streams = streams && target_run >= knob("K_STREAM_RUN", 256) && target_.strides[0] == target_.width;
    staged_ = plan_.target.nibbles || streams || (knob("K_STAGE_OUT", 0) && !is_row(source_, 0) && target_.strides[0] == target_.width);
    converts_ = !conversion.empty();
    if (plan_.source.nibbles) {
      const bool last = !converts_ && !staged_ && source_order_[0] == 0;
      add(kernels_.split_nibbles, last ? target_ : scratch(source_order_, 1), source_order_);
    } else if (knob("K_STAGE_IN", 0) && !converts_ && !is_row(source_, 0)) {
      move_to(scratch(source_order_, at_.width), source_order_);
    }
    if (converts_) convert(conversion);
    deliver(streams);
    return stages_;
  }

 private:
  bool is_row(const Place& place, int loop) const { return place.strides[loop] == place.width || extent_[loop] == 1; }

  // A dense tile in the scratch memory that is free. In the target's order it has room for the tails.
  Place scratch(const LoopOrder& order, Index width) const {
    Place place{at_.memory == kScratchA ? kScratchB : kScratchA, {}, width};
    Index stride = width;
    for (const int loop : order) {
      place.strides[loop] = stride;
      stride *= extent_[loop] + (loop == 0 && order[0] == 0 ? tail_ : 0);
    }
    return place;
  }

  Stage& add(Kernel kernel, const Place& to, const LoopOrder& order, Stage::Tail tail = Stage::kIgnoresTail) {
    stages_.push_back({kernel, at_, to, order, tail, false, false});
    at_ = to;
    return stages_.back();
  }

  // The move kernel wants the destination's innermost loop first, and the origin's second if it is another.
  void move_to(const Place& to, LoopOrder order, Stage::Tail tail = Stage::kIgnoresTail) {
    const auto adjacent = [&](int loop) { return at_.strides[loop] == at_.width && extent_[loop] > 1; };
    if (!adjacent(order[0]) && adjacent(order[2])) std::swap(order[1], order[2]);
    const int width_class = at_.width == 8 ? 3 : int(at_.width / 2);
    add(kernels_.move[width_class], to, order, tail);
  }

  // How many elements a conversion would see in one row, given that it joins loops where it can.
  Index row_length(const Place& place, const LoopOrder& order) const {
    if (!is_row(place, order[0])) return 0;
    Index length = extent_[order[0]];
    for (const int loop : {order[1], order[2]}) {
      if (place.strides[loop] != length * place.width || scale_strides_[loop] != length * scale_strides_[order[0]]) break;
      length *= extent_[loop];
    }
    return length;
  }

  // Converts where the rows are long and, if both are, so that the narrower type is the one transposed.
  LoopOrder conversion_order(Index result_bytes) const {
    const Index before = row_length(at_, source_order_), after = row_length(target_, target_order_);
    if (source_order_[0] == 0 && extent_[0] >= kShortRow) return target_order_;
    if (std::max(before, after) < kShortRow) {
      const int longest = int(std::max_element(extent_.begin(), extent_.end()) - extent_.begin());
      return order_by(target_.strides, extent_, longest);
    }
    const bool both_long = std::min(before, after) >= kLongRow;
    return (both_long ? result_bytes <= at_.width : before >= after) ? source_order_ : target_order_;
  }

  void convert(const std::vector<ConversionStep>& steps) {
    const LoopOrder order = conversion_order(steps.back().result_bytes);
    if (!is_row(at_, order[0])) move_to(scratch(order, at_.width), order);
    for (const ConversionStep& step : steps) {
      const bool last = &step == &steps.back() && !staged_ && order[0] == 0 && is_row(target_, 0);
      add(step.kernel, last ? target_ : scratch(order, step.result_bytes), order).reads_scales = step.reads_scales;
    }
  }

  void deliver(bool streams) {
    bool has_tails = !tail_;
    if (at_.memory != kTargetMemory && !staged_) return move_to(target_, target_order_, Stage::kWritesTail);
    if (at_.memory != kTargetMemory) {
      const bool in_order = at_.memory == kSourceMemory
                                ? at_.strides[0] == at_.width && (!streams || (!tail_ && extent_[0] * at_.width >= 1024))
                                : at_.strides == scratch(target_order_, at_.width).strides;
      if (!in_order) move_to(scratch(target_order_, at_.width), target_order_, Stage::kWritesTail), has_tails = true;
      if (streams && !has_tails) fill_tails(), has_tails = true;
      const Kernel last = plan_.target.nibbles ? kernels_.join_nibbles : streams ? kernels_.stream : nullptr;
      if (!last) { if (!has_tails) fill_tails(), has_tails = true; move_to(target_, target_order_, Stage::kCarriesTail); }
      else add(last, target_, target_order_, has_tails ? Stage::kCarriesTail : Stage::kIgnoresTail).counts_offsets = true;
    }
    if (!has_tails) fill_tails();
  }

  void fill_tails() {
    const bool nibbles = at_.memory == kTargetMemory && plan_.target.nibbles;
    add(nibbles ? kernels_.fill_nibbles : kernels_.fill, at_, target_order_, Stage::kOnlyTail).counts_offsets = true;
  }

  const Plan& plan_;
  const KernelSet& kernels_;
  const PerLoop extent_;
  const Index tail_;
  const PerLoop scale_strides_;
  const Place source_, target_;
  const LoopOrder source_order_, target_order_;
  Place at_;
  // The last stage into the target must be a special one.
  bool staged_ = false;
  bool converts_ = false;
  std::vector<Stage> stages_;
};

Job fill_job(const Nest& nest, const Plan& plan, const KernelSet& kernels) {
  Job job{nest, tile(nest, {0, 1, 4 * kScratchBytes, false}), {}};
  const Place target{kTargetMemory, job.tiling.strides(kTarget), 1};
  const Kernel fill = plan.target.nibbles ? kernels.fill_nibbles : kernels.fill;
  job.stages = {{fill, target, target, kTileOrder, Stage::kIgnoresTail, true, false}};
  return job;
}

}  // namespace

Job make_job(const Nest& nest, const Plan& plan, const KernelSet& kernels, bool streams) {
  if (nest.fill) return fill_job(nest, plan, kernels);
  const std::vector<ConversionStep> conversion = conversion_steps(plan, kernels);
  Index widest = std::max(plan.source.width(), plan.target.width());
  for (const ConversionStep& step : conversion) widest = std::max(widest, step.result_bytes);
  const Index bytes = knob("K_TILE", 8192);
  const Index elements = std::max(bytes / widest, nest.tail + 8);
  Job job{nest, tile(nest, {plan.source.width(), plan.target.width(), elements, bool(knob("K_FOLLOW", streams))}), {}};
  job.stages = PipelineBuilder(job, plan, kernels).build(conversion, streams && !plan.target.nibbles);
  return job;
}

}  // namespace npl
