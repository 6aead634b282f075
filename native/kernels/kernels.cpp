// Compiled once per instruction set, with NPL_SET as its name and NPL_VECTOR_BYTES as its width.
#include "../kernel_set.h"
#include "convert.h"
#include "move.h"
#include "nibbles.h"

#define NPL_JOIN(a, b) a##b
#define NPL_SYMBOL(set) NPL_JOIN(kernels_, set)
#define NPL_QUOTE(set) #set
#define NPL_NAME(set) NPL_QUOTE(set)

namespace npl {

extern const KernelSet kernels_avx2;

namespace {

using Table = Kernel (KernelSet::*)[kVectorTypeCount];

// Rows too short for a 512-bit vector, such as ten channels, still fill the 256-bit ones.
template <Kernel Own, Table Same, int T>
void or_narrower(const Block& block) {
  if constexpr (kVectorBytes == 64)
    if (block.count[0] < kLanes) return (kernels_avx2.*Same)[T](block);
  Own(block);
}

template <int... T>
constexpr KernelSet kernel_set(std::integer_sequence<int, T...>) {
  return {NPL_NAME(NPL_SET),
          {move<1>, move<2>, move<4>, move<8>},
          fill,
          stream,
          fence,
          split_nibbles,
          join_nibbles,
          fill_nibbles,
          {or_narrower<decode<Codec<T>>, &KernelSet::decode, T>...},
          {or_narrower<encode<Codec<T>>, &KernelSet::encode, T>...},
          {or_narrower<dequantise<Codec<T>>, &KernelSet::dequantise, T>...},
          {or_narrower<quantise<Codec<T>>, &KernelSet::quantise, T>...}};
}

}  // namespace

extern const KernelSet NPL_SYMBOL(NPL_SET);
const KernelSet NPL_SYMBOL(NPL_SET) = kernel_set(std::make_integer_sequence<int, kVectorTypeCount>{});

}  // namespace npl
