// A mock of the calls that a generated tiling function makes on its context.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ge {
enum graphStatus { GRAPH_SUCCESS, GRAPH_FAILED };
}

namespace gert {

struct Shape {
    int64_t dims[2];

    const Shape& GetStorageShape() const { return *this; }
    int64_t GetShapeSize() const { return dims[0] * dims[1]; }
    size_t GetDimNum() const { return 2; }
    int64_t GetDim(size_t axis) const { return dims[axis]; }
};

struct RawTilingData {
    uint64_t words[32] = {};
    size_t size = 0;

    void* GetData() { return words; }
    size_t GetCapacity() const { return sizeof words; }
    void SetDataSize(size_t bytes) { size = bytes; }
};

struct TilingContext {
    Shape shape;
    RawTilingData raw;
    uint32_t blockDim = 0;
    size_t workspace = 0;

    const Shape* GetInputShape(size_t) const { return &shape; }
    const Shape* GetOutputShape(size_t) const { return &shape; }
    RawTilingData* GetRawTilingData() { return &raw; }
    void SetBlockDim(uint32_t cores) { blockDim = cores; }
    size_t* GetWorkspaceSizes(size_t) { return &workspace; }
};

}  // namespace gert
