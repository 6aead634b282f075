// A mock of the TilingData macros. It keeps fields in a vector, as 64-bit words in order of declaration.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

struct MockTilingData {
    std::vector<uint64_t> words;

    size_t Declare()
    {
        words.push_back(0);
        return words.size() - 1;
    }
    size_t GetDataSize() const { return words.size() * sizeof(uint64_t); }
    void SaveToBuffer(void* buffer, size_t capacity) const
    {
        std::memcpy(buffer, words.data(), GetDataSize() < capacity ? GetDataSize() : capacity);
    }
};

#define BEGIN_TILING_DATA_DEF(Name) struct Name : MockTilingData {
#define TILING_DATA_FIELD_DEF(Type, name) \
    size_t name##Index = Declare();       \
    void set_##name(Type value) { words[name##Index] = value; }
#define END_TILING_DATA_DEF }
#define REGISTER_TILING_DATA_CLASS(Op, Name)
