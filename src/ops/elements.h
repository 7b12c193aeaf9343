#pragma once

#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "base/dtype.h"
#include "kiln/tensor.h"

// Reading and writing elements of any numeric type. Reference operators compute in one of three
// wide types, double, int64_t and uint64_t, and so are compiled three times instead of twenty.
namespace kiln {

/// Reads `count` elements, `stride` apart, from element `first` on. Throws `Error` for strings.
template <typename Wide>
void LoadRow(const Tensor& tensor, int64_t first, int64_t stride, int64_t count, Wide* values);

/// Writes `count` elements from element `first` on. Floats round to the nearest, ties to even; the
/// 8-bit and 4-bit ones saturate. Integers truncate and wrap. A bool is whatever is not zero.
template <typename Wide>
void StoreRow(const Wide* values, int64_t count, const Tensor& tensor, int64_t first);

template <typename Wide>
std::vector<Wide> ReadAs(const Tensor& tensor) {
  std::vector<Wide> values(tensor.elements());
  LoadRow(tensor, 0, 1, std::ssize(values), values.data());
  return values;
}

template <typename Wide>
Wide ReadAt(const Tensor& tensor, int64_t position) {
  Wide value;
  LoadRow(tensor, position, 1, 1, &value);
  return value;
}

/// Sets each element, in order, to `value_at(its position)`.
template <typename Wide, typename ValueAt>
void FillWith(const Tensor& tensor, ValueAt value_at) {
  constexpr int64_t kLength = 256;
  Wide row[kLength];
  for (int64_t first = 0, total = tensor.elements(); first < total; first += kLength) {
    const int64_t count = total - first < kLength ? total - first : kLength;
    for (int64_t i = 0; i < count; ++i) row[i] = value_at(first + i);
    StoreRow(row, count, tensor, first);
  }
}

/// Throws `Error` unless the tensor holds exactly one element.
template <typename Wide>
Wide ReadScalar(const Tensor& tensor);

/// `values` must have as many elements as `tensor`.
template <typename Wide>
void WriteAll(const std::vector<Wide>& values, const Tensor& tensor) {
  StoreRow(values.data(), tensor.elements(), tensor, 0);
}

/// A new tensor of `dtype` that holds `values`, which must be as many as `shape` asks for.
template <typename Wide>
Tensor MakeTensor(DType dtype, const Shape& shape, const std::vector<Wide>& values);

/// Calls `body` with a zero of the wide type that holds every value of `dtype`.
template <typename Body>
void VisitWide(DType dtype, Body&& body) {
  if (IsFloat(dtype)) return body(double{});
  if (dtype == DType::kUint64) return body(uint64_t{});
  return body(int64_t{});
}

}  // namespace kiln
