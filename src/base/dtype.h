#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "kiln/tensor.h"

namespace kiln {

/// The type with this ONNX number. Throws `Error` if there is none.
DType DTypeFromNumber(int64_t number);

/// The bits that carry an element's value: 4 for `kInt4`, though it takes a byte.
int BitsOf(DType dtype);
bool IsFloat(DType dtype);
/// Bool is no integer.
bool IsInteger(DType dtype);
bool IsSignedInteger(DType dtype);

template <typename T>
constexpr DType DTypeOf() {
  if (std::is_same_v<T, float>) return DType::kFloat32;
  if (std::is_same_v<T, double>) return DType::kFloat64;
  if (std::is_same_v<T, bool>) return DType::kBool;
  if (std::is_same_v<T, int8_t>) return DType::kInt8;
  if (std::is_same_v<T, int16_t>) return DType::kInt16;
  if (std::is_same_v<T, int32_t>) return DType::kInt32;
  if (std::is_same_v<T, int64_t>) return DType::kInt64;
  if (std::is_same_v<T, uint8_t>) return DType::kUint8;
  if (std::is_same_v<T, uint16_t>) return DType::kUint16;
  if (std::is_same_v<T, uint32_t>) return DType::kUint32;
  if (std::is_same_v<T, uint64_t>) return DType::kUint64;
  if (std::is_same_v<T, std::string_view>) return DType::kString;
  return DType::kUndefined;
}

}  // namespace kiln
