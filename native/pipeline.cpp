#include "pipeline.h"

#include <algorithm>
#include <cstdlib>

namespace npl {
namespace {

// A conversion fills its vectors from kShortRow elements on, and hardly notices the ends of a kLongRow.
constexpr Index kShortRow = 8;
constexpr Index kLongRow = 64;
// Rows this long can be streamed straight from the source.
constexpr Index kLongRowBytes = 1024;

// The tile's loops by ascending stride, but with `first` in front.
LoopOrder order_by(const PerLoop& strides, const PerLoop& extent, int first) {
  LoopOrder order = {0, 1, 2};
  const auto rank = [&](int loop) {
    return loop == first ? 0 : extent[loop] == 1 || !strides[loop] ? INT64_MAX : std::abs(strides[loop]);
  };
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return rank(a) < rank(b); });
  return order;
}

// Follows a tile from place to place, and adds a stage for each step that it still needs.
class PipelineBuilder {
 public:
  PipelineBuilder(const Plan& plan, const KernelSet& kernels, const Tiling& tiling, Index tail, bool streams)
      : plan_(plan),
        kernels_(kernels),
        extent_(tiling.extent_with_overlap()),
        tail_(tail),
        streams_(streams),
        scale_strides_(tiling.strides(kScale)),
        source_{kSourceMemory, tiling.strides(kSource), plan.source.width()},
        target_{kTargetMemory, tiling.strides(kTarget), plan.target.width()},
        source_order_(order_by(source_.strides, extent_, -1)),
        target_order_(order_by(target_.strides, extent_, 0)),
        at_(source_) {}

  std::vector<Stage> build(const std::vector<ConversionStep>& conversion) {
    const bool direct = !plan_.target.nibbles && !streams_;
    if (plan_.source.nibbles) {
      const bool last = conversion.empty() && direct && source_order_[0] == 0;
      add(kernels_.split_nibbles, last ? target_ : scratch(source_order_, 1), source_order_);
    }
    if (!conversion.empty()) convert(conversion, direct);
    if (at_.memory != kTargetMemory && !plan_.target.nibbles) split_pixels_into_planes();
    if (at_.memory == kTargetMemory)
      fill_tails();
    else if (direct)
      move_to_target();
    else if (streams_)
      stream_to_target();
    else
      join_into_target();
    return stages_;
  }

 private:
  bool is_row(const Place& place, int loop) const { return place.strides[loop] == place.width || extent_[loop] == 1; }
  bool crowded(const Place& place) const { return place.memory < kScratchA && crowds_cache(extent_, place.strides); }

  // A dense tile in the scratch memory that is free. Tails exist only in the target's order.
  Place scratch(const LoopOrder& order, Index width, bool room_for_tails = true) const {
    Place place{at_.memory == kScratchA ? kScratchB : kScratchA, {}, width};
    Index stride = width;
    for (const int loop : order) {
      place.strides[loop] = stride;
      stride *= extent_[loop] + (room_for_tails && loop == 0 && order[0] == 0 ? tail_ : 0);
    }
    return place;
  }

  Stage& add(Kernel kernel, const Place& to, const LoopOrder& order, Stage::Tail tail = Stage::kIgnoresTail) {
    stages_.push_back({kernel, at_, to, order, tail});
    at_ = to;
    return stages_.back();
  }

  // The move kernel wants the destination's innermost loop first, and the origin's second if it is another.
  // Where one side's lines would evict one another, each of them is finished before the next is begun.
  void move_to(const Place& to, LoopOrder order, Stage::Tail tail = Stage::kIgnoresTail) {
    const auto adjacent = [&](int loop) { return at_.strides[loop] == at_.width && extent_[loop] > 1; };
    const auto distance = [&](int loop) { return std::abs(at_.strides[loop]); };
    Sweep sweep = Sweep::kAlongTarget;
    if (adjacent(order[0])) {
      if (crowded(at_) && extent_[order[2]] > 1 && distance(order[2]) < distance(order[1]))
        std::swap(order[1], order[2]);
    } else {
      if (adjacent(order[2])) std::swap(order[1], order[2]);
      const bool sequential = distance(order[0]) <= kCacheLine || to.memory != kTargetMemory;
      if (crowded(at_) || (at_.memory == kSourceMemory && sequential))
        sweep = crowded(to) ? Sweep::kAlongSource : Sweep::kAlongFewColumns;
    }
    const int width_class = at_.width == 8 ? 3 : int(at_.width / 2);
    add(kernels_.move[width_class], to, order, tail).sweep = sweep;
  }

  // How many elements a conversion would see in one row, given that it joins loops where it can.
  Index row_length(const Place& place, const LoopOrder& order) const {
    if (!is_row(place, order[0])) return 0;
    Index length = extent_[order[0]];
    for (const int loop : {order[1], order[2]}) {
      if (place.strides[loop] != length * place.width) break;
      if (scale_strides_[loop] != length * scale_strides_[order[0]]) break;
      length *= extent_[loop];
    }
    return length;
  }

  // Converts where the rows are long and, if both are, so that the narrower type is the one transposed.
  LoopOrder conversion_order(Index result_bytes) const {
    if (source_order_[0] == 0 && extent_[0] >= kShortRow) return target_order_;
    const Index before = row_length(at_, source_order_), after = row_length(target_, target_order_);
    if (std::max(before, after) < kShortRow) {
      const int longest = int(std::max_element(extent_.begin(), extent_.end()) - extent_.begin());
      return order_by(target_.strides, extent_, longest);
    }
    const bool both_long = std::min(before, after) >= kLongRow;
    return (both_long ? result_bytes <= at_.width : before >= after) ? source_order_ : target_order_;
  }

  void convert(const std::vector<ConversionStep>& steps, bool direct) {
    const LoopOrder order = conversion_order(steps.back().result_bytes);
    // Rows too short for a vector are converted end to end, with no padding between them.
    const bool short_rows = extent_[order[0]] < kShortRow;
    const auto suits = [&](const Place& place) { return row_length(place, order) >= (short_rows ? kShortRow : 1); };
    if (!suits(at_)) move_to(scratch(order, at_.width, !short_rows), order);
    for (const ConversionStep& step : steps) {
      const bool last = &step == &steps.back() && direct && order[0] == 0 && suits(target_);
      const Place to = last ? target_ : scratch(order, step.result_bytes, !short_rows);
      add(step.kernel, to, order).reads_scales = step.reads_scales;
    }
  }

  // Pixels that gain, lose or reverse channels, as from RGB to BGR. Two passes by vector beat one by element.
  void split_pixels_into_planes() {
    const Index width = at_.width, channels = extent_[0];
    const auto is_pixel = [&](Index step) { return step >= channels * width && step <= 4 * width; };
    if (width > 2 || channels < 2 || extent_[1] < kLongRow || std::abs(at_.strides[0]) != width) return;
    if (!is_pixel(at_.strides[1]) || !is_pixel(target_.strides[1]) || target_.strides[0] != width) return;
    if (at_.strides[0] < 0 || at_.strides[1] != target_.strides[1]) move_to(scratch({1, 0, 2}, width), {1, 0, 2});
  }

  // Brings the tile, tails and all, into scratch memory in the target's order.
  void stage_out() {
    const Place staged = scratch(target_order_, at_.width);
    if (at_.memory >= kScratchA && at_.strides == staged.strides)
      fill_tails();
    else
      move_to(staged, target_order_, Stage::kWritesTail);
  }

  // Scratch memory relieves a cache that both sides crowd, and lets a transpose spill past rows of 5 to 15 bytes.
  void move_to_target() {
    const Index row_bytes = (extent_[0] + tail_) * target_.width;
    const bool spills = !is_row(at_, 0) && extent_[0] > 4 && row_bytes < 16 && row_bytes != 8;
    if (target_.strides[0] != target_.width || !(spills || (crowded(at_) && crowded(target_))))
      return move_to(target_, target_order_, Stage::kWritesTail);
    stage_out();
    move_to(target_, target_order_, Stage::kCarriesTail);
  }

  void stream_to_target() {
    const bool one_long_row = extent_[0] * at_.width >= kLongRowBytes && extent_[1] * extent_[2] == 1;
    if (tail_ || !one_long_row || !is_row(at_, 0)) stage_out();
    add(kernels_.stream, target_, target_order_, Stage::kCarriesTail).counts_offsets = true;
  }

  void join_into_target() {
    if (!is_row(at_, 0)) move_to(scratch(target_order_, at_.width), target_order_);
    add(kernels_.join_nibbles, target_, target_order_);
    fill_tails();
  }

  void fill_tails() {
    const Kernel fill = at_.memory == kTargetMemory && plan_.target.nibbles ? kernels_.fill_nibbles : kernels_.fill;
    if (tail_) add(fill, at_, target_order_, Stage::kOnlyTail).counts_offsets = true;
  }

  const Plan& plan_;
  const KernelSet& kernels_;
  const PerLoop extent_;
  const Index tail_;
  const bool streams_;
  const PerLoop scale_strides_;
  const Place source_, target_;
  const LoopOrder source_order_, target_order_;
  Place at_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> make_stages(const Plan& plan, const KernelSet& kernels,
                               const std::vector<ConversionStep>& conversion, const Tiling& tiling, Index tail,
                               bool streams) {
  return PipelineBuilder(plan, kernels, tiling, tail, streams).build(conversion);
}

}  // namespace npl
