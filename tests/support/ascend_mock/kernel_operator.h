// A mock of the few Ascend C calls that a generated kernel makes. Cores run one after another.
// It models DataCopy's rounding, the Unified Buffer's size and the bounds of every copy, and no timing.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <vector>

#define __aicore__
#define __global__
#define __gm__
#define GM_ADDR uint8_t*
#define GET_TILING_DATA(name, address) const KernelTilingData& name = *reinterpret_cast<KernelTilingData*>(address)

using half = uint16_t;
using bfloat16_t = uint16_t;
enum { PIPE_ALL };

namespace mock {

inline uint64_t core = 0;
inline size_t ubBytes = 0;
inline std::map<const uint8_t*, size_t> globalSizes;

inline void Require(bool condition, const char* fault)
{
    if (!condition) {
        std::fprintf(stderr, "%s\n", fault);
        std::exit(1);
    }
}

inline size_t WholeBlocks(size_t bytes) { return (bytes + 31) / 32 * 32; }

struct Memory {
    uint8_t* data = nullptr;
    size_t bytes = 0;
};

inline void Copy(Memory to, size_t toOffset, Memory from, size_t fromOffset, size_t bytes)
{
    Require(bytes > 0, "an empty copy");
    Require(toOffset + bytes <= to.bytes && fromOffset + bytes <= from.bytes, "a copy out of bounds");
    std::memcpy(to.data + toOffset, from.data + fromOffset, bytes);
}

}  // namespace mock

namespace AscendC {

enum class TPosition { VECIN, VECOUT, VECCALC };

inline uint64_t GetBlockIdx() { return mock::core; }

template <int Pipe>
void PipeBarrier() {}

template <typename T>
struct LocalTensor : mock::Memory {};

template <typename T>
struct GlobalTensor : mock::Memory {
    void SetGlobalBuffer(T* address)
    {
        data = reinterpret_cast<uint8_t*>(address);
        bytes = mock::globalSizes.at(data);
    }
    GlobalTensor operator[](uint64_t offset) const
    {
        mock::Require(offset < bytes / sizeof(T), "an offset out of bounds");
        return {{data + offset * sizeof(T), bytes - offset * sizeof(T)}};
    }
};

template <TPosition Position, int Depth>
struct TQue {
    std::deque<mock::Memory> free, queued;

    template <typename T>
    LocalTensor<T> AllocTensor() { return {Take(free)}; }
    template <typename T>
    LocalTensor<T> DeQue() { return {Take(queued)}; }
    void EnQue(mock::Memory tensor) { queued.push_back(tensor); }
    void FreeTensor(mock::Memory tensor) { free.push_back(tensor); }

    static mock::Memory Take(std::deque<mock::Memory>& from)
    {
        mock::Require(!from.empty(), "a hang on an empty queue");
        const mock::Memory first = from.front();
        from.pop_front();
        return first;
    }
};

template <TPosition Position>
struct TBuf {
    mock::Memory memory;

    template <typename T>
    LocalTensor<T> Get() { return {memory}; }
};

struct TPipe {
    std::vector<uint8_t> ub = std::vector<uint8_t>(mock::ubBytes, 0xFF);
    size_t used = 0;

    template <typename Queue>
    void InitBuffer(Queue& queue, int number, uint32_t bytes)
    {
        while (number--) {
            queue.free.push_back(Allocate(bytes));
        }
    }
    template <typename Buffer>
    void InitBuffer(Buffer& buffer, uint32_t bytes) { buffer.memory = Allocate(bytes); }

    mock::Memory Allocate(size_t bytes)
    {
        bytes = mock::WholeBlocks(bytes);
        used += bytes;
        mock::Require(bytes > 0 && used <= ub.size(), "an overflow of the Unified Buffer");
        return {ub.data() + used - bytes, bytes};
    }
};

template <typename T, template <typename> class To, template <typename> class From>
void DataCopy(const To<T>& to, const From<T>& from, uint32_t count)
{
    mock::Copy(to, 0, from, 0, count * sizeof(T) / 32 * 32);
}

#if HAS_DATA_COPY_PAD
struct DataCopyExtParams {
    uint16_t blockCount;
    uint32_t blockLen, srcStride, dstStride, rsv;
};

template <typename T>
struct DataCopyPadExtParams {
    bool isPad;
    uint8_t leftPadding, rightPadding;
    T paddingValue;
};

template <typename T>
void DataCopyPad(const LocalTensor<T>& to, const GlobalTensor<T>& from, DataCopyExtParams rows, DataCopyPadExtParams<T>)
{
    for (size_t row = 0; row < rows.blockCount; ++row) {
        mock::Copy(to, row * mock::WholeBlocks(rows.blockLen), from, row * rows.blockLen, rows.blockLen);
    }
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& to, const LocalTensor<T>& from, DataCopyExtParams rows)
{
    for (size_t row = 0; row < rows.blockCount; ++row) {
        mock::Copy(to, row * rows.blockLen, from, row * mock::WholeBlocks(rows.blockLen), rows.blockLen);
    }
}
#endif

}  // namespace AscendC
