#pragma once

#include <array>
#include <cstdint>

#include "base/strides.h"
#include "kiln/tensor.h"

// Walking through tensors in reference operators. Strides and offsets count elements.
namespace kiln {

/// The product of the lengths of the axes in [begin, end).
int64_t ElementsIn(const Shape& shape, size_t begin, size_t end);
int64_t OffsetOf(const Shape& index, const Strides& strides);

/// Calls `body(index)` for each index of `shape`, in row-major order.
template <typename Body>
void ForEachIndex(const Shape& shape, Body&& body) {
  Shape index = shape;
  for (int64_t& i : index) i = 0;
  for (int64_t left = shape.elements(); left > 0; --left) {
    body(static_cast<const Shape&>(index));
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

/// Fills the dense `to` from the elements of `from` at `first + index . strides`.
void CopyStrided(const Tensor& from, int64_t first, const Strides& strides, const Tensor& to);

/// A walk over `shape` through `N` strided inputs, with the axes merged that all of them allow.
template <size_t N>
struct RowWalk {
  Shape outer;
  std::array<Strides, N> outer_strides;
  int64_t length = 1;
  std::array<int64_t, N> stride{};

  RowWalk(const Shape& shape, const std::array<Strides, N>& strides) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) continue;
      bool merges = true;
      for (size_t k = 0; k < N; ++k) merges = merges && stride[k] == strides[k][axis] * shape[axis];
      if (!merges && length != 1) {
        outer.push_back(length);
        for (size_t k = 0; k < N; ++k) outer_strides[k].push_back(stride[k]);
        length = 1;
      }
      length *= shape[axis];
      for (size_t k = 0; k < N; ++k) stride[k] = strides[k][axis];
    }
  }

  /// Calls `body(offsets of the inputs, offset of the dense output)` for each row of `length`.
  template <typename Body>
  void ForEachRow(Body&& body) const {
    int64_t dense = 0;
    ForEachIndex(outer, [&](const Shape& index) {
      std::array<int64_t, N> offsets;
      for (size_t k = 0; k < N; ++k) offsets[k] = OffsetOf(index, outer_strides[k]);
      body(offsets, dense);
      dense += length;
    });
  }
};

}  // namespace kiln
