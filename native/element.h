// Element types, by the names that the Python side uses.
#pragma once

namespace npl {

// Vector kernels convert the types before kUint32; the rest go through the exact kernels.
enum Type {
  kBool,
  kInt4,
  kUint4,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kFloat4,
  kFloat8E4M3,
  kFloat8E5M2,
  kFloat16,
  kBfloat16,
  kFloat32,
  kUint32,
  kInt64,
  kUint64,
  kFloat64,
  kTypeCount
};
constexpr int kVectorTypeCount = kUint32;

struct TypeFacts {
  const char* name;
  int bytes;
  bool integer;
  bool fits_float32;
};

constexpr TypeFacts kTypes[kTypeCount] = {
    {"bool", 1, false, true},          {"int4", 1, true, true},         {"uint4", 1, true, true},
    {"int8", 1, true, true},           {"uint8", 1, true, true},        {"int16", 2, true, true},
    {"uint16", 2, true, true},         {"int32", 4, true, false},       {"float4_e2m1fn", 1, false, true},
    {"float8_e4m3fn", 1, false, true}, {"float8_e5m2", 1, false, true}, {"float16", 2, false, true},
    {"bfloat16", 2, false, true},      {"float32", 4, false, true},     {"uint32", 4, true, false},
    {"int64", 8, true, false},         {"uint64", 8, true, false},      {"float64", 8, false, false},
};

}  // namespace npl
