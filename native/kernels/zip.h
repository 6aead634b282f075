// Rearrangements of a few registers. Each 128-bit lane is rearranged on its own.
#pragma once

#include "vector.h"

namespace npl {
namespace {

constexpr int log2_of(int value) { return value > 1 ? 1 + log2_of(value / 2) : 0; }

// Alternates the low (Half 0) or high (Half 1) elements of two lanes: one instruction everywhere.
template <int PerLane, int Count, int Half>
struct Zip {
  static constexpr int from(int i) {
    return i / PerLane * PerLane + Half * PerLane / 2 + i % PerLane / 2 + i % 2 * Count;
  }
};

// One round is a perfect shuffle of all the elements, which rotates the bits of their positions by one.
// So log2(Registers) rounds interleave the registers, and log2(elements per lane) rounds undo that.
// For a square both are its transpose.
template <int Rounds, int Registers, class V>
NPL_INLINE void zip_rounds(V (&registers)[Registers]) {
  if constexpr (Rounds > 0) {
    constexpr int width = sizeof(registers[0][0]), per_lane = kLaneBytes / width, count = sizeof(V) / width;
    V zipped[Registers];
    NPL_UNROLL
    for (int r = 0; r < Registers / 2; ++r) {
      zipped[2 * r] = shuffle<Zip<per_lane, count, 0>>(registers[r], registers[r + Registers / 2]);
      zipped[2 * r + 1] = shuffle<Zip<per_lane, count, 1>>(registers[r], registers[r + Registers / 2]);
    }
    zip_rounds<Rounds - 1>(zipped);
    NPL_UNROLL
    for (int r = 0; r < Registers; ++r) registers[r] = zipped[r];
  }
}

// Three channels are no power of two, so they need a general byte shuffle, which plain SSE2 lacks.
#if defined(__SSSE3__) || defined(__aarch64__)
constexpr bool kShufflesBytes = true;
#else
constexpr bool kShufflesBytes = false;
#endif

// Puts the elements that register Out takes from register In into their places.
template <int PerLane, bool Interleave, int Out, int In>
struct Triple {
  // The position among all three registers from which position `at` of register Out is filled.
  static constexpr int origin(int at) {
    const int flat = Out * PerLane + at;
    return Interleave ? flat % 3 * PerLane + flat / 3 : 3 * at + Out;
  }
  static constexpr bool takes(int i) { return origin(i % PerLane) / PerLane == In; }
  static constexpr int from(int i) { return i / PerLane * PerLane + origin(i % PerLane) % PerLane; }
};

template <class Pattern, class V, std::size_t... I>
NPL_INLINE V taken(V value, std::index_sequence<I...>) {
  using Element = std::remove_reference_t<decltype(value[0])>;
  return value & V{Element(Pattern::takes(I) ? ~Element(0) : 0)...};
}

template <bool Interleave, int Out, class V>
NPL_INLINE V triple_register(const V (&in)[3]) {
  constexpr int width = sizeof(in[0][0]), per_lane = kLaneBytes / width;
  constexpr auto each = std::make_index_sequence<sizeof(V) / width>{};
  // The order within a lane is the same whichever register an element comes from.
  using Order = Triple<per_lane, Interleave, Out, 0>;
  return taken<Order>(shuffle<Order>(in[0], in[0]), each) |
         taken<Triple<per_lane, Interleave, Out, 1>>(shuffle<Order>(in[1], in[1]), each) |
         taken<Triple<per_lane, Interleave, Out, 2>>(shuffle<Order>(in[2], in[2]), each);
}

// From one register per channel to channels side by side, or back.
template <bool Interleave, int Channels, class V>
NPL_INLINE void regroup(V (&registers)[Channels]) {
  if constexpr (Channels == 3) {
    const V in[3] = {registers[0], registers[1], registers[2]};
    registers[0] = triple_register<Interleave, 0>(in);
    registers[1] = triple_register<Interleave, 1>(in);
    registers[2] = triple_register<Interleave, 2>(in);
  } else {
    zip_rounds<log2_of(Interleave ? Channels : kLaneBytes / sizeof(registers[0][0]))>(registers);
  }
}

}  // namespace
}  // namespace npl
