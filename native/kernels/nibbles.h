// 4-bit elements. Buffers hold two to a byte, the earlier in the low half; every other kernel sees one.
#pragma once

#include "vector.h"

namespace npl {
namespace {

// Calls row(source, target) with each row's offsets, in the units of its side.
template <class Row>
NPL_INLINE void each_row_offset(const Block block, Row row) {
  for (Index k = 0; k < block.count[2]; ++k)
    for (Index j = 0; j < block.count[1]; ++j)
      row(block.source_half + k * block.source_step[2] + j * block.source_step[1],
          block.target_half + k * block.target_step[2] + j * block.target_step[1]);
}

NPL_INLINE void put_nibble(Byte* bytes, Index at, Byte value) {
  Byte& byte = bytes[at >> 1];
  byte = at & 1 ? (byte & 0x0F) | value << 4 : (byte & 0xF0) | (value & 0x0F);
}

// A pair of elements is one 16-bit word, so both directions are shifts and masks, which compilers vectorise.
constexpr Index kPairsPerStep = kMoveBytes;

NPL_INLINE void split_pairs(const Byte* __restrict source, Byte* __restrict target, Index pairs) {
  for (Index i = 0; i < pairs; ++i) store(target + 2 * i, std::uint16_t((source[i] | source[i] << 4) & 0x0F0F));
}

NPL_INLINE void join_pairs(const Byte* __restrict source, Byte* __restrict target, Index pairs) {
  for (Index i = 0; i < pairs; ++i) {
    const std::uint16_t pair = load<std::uint16_t>(source + 2 * i) & 0x0F0F;
    target[i] = Byte(pair | pair >> 4);
  }
}

inline void split_nibbles(const Block& block) {
  const Byte* source = block.source;
  Byte* target = block.target;
  const Index count = block.count[0], source_step = block.source_step[0], target_step = block.target_step[0];
  const Index ahead = block.ahead, paired = !kScalar && source_step == 1 && target_step == 1 ? count : 0;
  each_row_offset(block, [=](Index from, Index to) {
    Index i = 0;
    for (; !(from & 1) && i + 2 * kPairsPerStep <= paired; i += 2 * kPairsPerStep) {
      prefetch(source + ((from + i) >> 1), ahead);
      split_pairs(source + ((from + i) >> 1), target + to + i, kPairsPerStep);
    }
    for (; i < count; ++i) {
      const Index at = from + i * source_step;
      target[to + i * target_step] = source[at >> 1] >> 4 * (at & 1) & 0x0F;
    }
  });
}

inline void join_nibbles(const Block& block) {
  const Byte* source = block.source;
  Byte* target = block.target;
  const Index count = block.count[0], source_step = block.source_step[0], target_step = block.target_step[0];
  const Index ahead = block.ahead, paired = !kScalar && source_step == 1 && target_step == 1 ? count : 0;
  each_row_offset(block, [=](Index from, Index to) {
    Index i = 0;
    for (; !(to & 1) && i + 2 * kPairsPerStep <= paired; i += 2 * kPairsPerStep) {
      prefetch(source + from + i, ahead);
      join_pairs(source + from + i, target + ((to + i) >> 1), kPairsPerStep);
    }
    for (; i < count; ++i) put_nibble(target, to + i * target_step, source[from + i * source_step]);
  });
}

inline void fill_nibbles(const Block& block) {
  Byte* target = block.target;
  const Byte pad = block.pad[0] & 0x0F;
  const Index count = block.count[0];
  each_row_offset(block, [=](Index, Index first) {
    Index end = first + count;
    if (first & 1) put_nibble(target, first++, pad);
    if (end & 1 && end > first) put_nibble(target, --end, pad);
    if (end > first) __builtin_memset(target + (first >> 1), pad * 0x11, (end - first) >> 1);
  });
}

}  // namespace
}  // namespace npl
