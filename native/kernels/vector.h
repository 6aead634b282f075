// Compiler vector extensions, at the width that this instruction set is compiled for.
//
// Everything under kernels/ has internal linkage and avoids the standard library's inline functions:
// the linker could otherwise keep an AVX2 copy of one and hand it to the baseline kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "../block.h"

#define NPL_INLINE inline __attribute__((always_inline))
#define NPL_UNROLL _Pragma("GCC unroll 16")

namespace npl {
namespace {

// 4 bytes is one float32: the scalar kernels, against which the others are checked.
constexpr int kVectorBytes = NPL_VECTOR_BYTES;
constexpr bool kScalar = kVectorBytes < 16;
// Shuffles are cheap only inside a 128-bit lane, and the rows of NPU formats seldom exceed two lanes.
constexpr int kLaneBytes = 16;
constexpr int kMoveBytes = kVectorBytes > kLaneBytes ? 2 * kLaneBytes : kLaneBytes;

template <class T, int Count>
struct VectorOf {
  typedef T type __attribute__((vector_size(Count * sizeof(T))));
};
template <class T, int Count>
using Vector = typename VectorOf<T, Count>::type;

template <int Bytes>
using Unsigned = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<Bytes == 2, std::uint16_t, std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>>;
template <int Width, int Bytes>
using Elements = Vector<Unsigned<Width>, Bytes / Width>;

NPL_INLINE Index least(Index a, Index b) { return a < b ? a : b; }

template <class V>
NPL_INLINE V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
NPL_INLINE void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class V, class Pattern, std::size_t... I>
NPL_INLINE V shuffle_each(V a, V b, std::index_sequence<I...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Pattern::from(I)...);
#else
  return __builtin_shuffle(a, b, V{Pattern::from(I)...});
#endif
}

// Element i of the result is element Pattern::from(i) of `a` followed by `b`.
template <class Pattern, class V>
NPL_INLINE V shuffle(V a, V b) {
  return shuffle_each<V, Pattern>(a, b, std::make_index_sequence<sizeof(V) / sizeof(a[0])>{});
}

// A vector whose lanes come from two places. A vector of one lane takes the first.
template <class V>
NPL_INLINE V load_lanes(const Byte* low, [[maybe_unused]] const Byte* high) {
#if defined(__AVX2__)
  if constexpr (sizeof(V) > kLaneBytes)
    return (V)_mm256_inserti128_si256(_mm256_castsi128_si256(load<__m128i>(low)), load<__m128i>(high), 1);
  else
#endif
    return load<V>(low);
}

template <int Lane, class V>
NPL_INLINE void store_lane(Byte* to, V value) {
#if defined(__AVX2__)
  if constexpr (sizeof(V) > kLaneBytes)
    store(to, Lane ? _mm256_extracti128_si256((__m256i)value, 1) : _mm256_castsi256_si128((__m256i)value));
  else
#endif
    store(to, value);
}

// Calls row(source, target) for each row of a block.
template <class Row>
NPL_INLINE void each_row(const Block& block, Row row) {
  // Local copies, since a store through a byte pointer could change the block for all the compiler knows.
  const Index rows = block.count[1], source_pitch = block.source_step[1], target_pitch = block.target_step[1];
  for (Index plane = 0; plane < block.count[2]; ++plane) {
    const Byte* source = block.source + plane * block.source_step[2];
    Byte* target = block.target + plane * block.target_step[2];
    for (Index j = 0; j < rows; ++j) row(source + j * source_pitch, target + j * target_pitch);
  }
}

// Asks for the line `ahead` bytes on. That may lie outside the buffer, which a prefetch ignores.
NPL_INLINE void prefetch(const Byte* from, Index ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(from) + ahead), 0, 2);
}

}  // namespace
}  // namespace npl
