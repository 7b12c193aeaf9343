#pragma once

#include <cstdint>

#include "base/arithmetic.h"

namespace kiln::kernels {

/// A row of a panel is one cache line, and a whole number of vectors on every instruction set.
inline constexpr int64_t kPanelWidth = 16;

/// A matrix whose element (row, column) is at `data[row * row_stride + column * column_stride]`.
struct StridedMatrix {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

/// The right operand of a product, cut into panels of 16 columns. Each panel holds its rows one
/// after another. The last is filled up with zeros.
struct Panels {
  const float* data = nullptr;
  int64_t stride = 0;  ///< Floats from one panel to the next.

  /// The panels that `PackPanels` wrote for a matrix of `depth` rows.
  static Panels Packed(const float* data, int64_t depth) { return {data, depth * kPanelWidth}; }

  /// The part from (`row`, `column`) on.
  Panels From(int64_t row, int64_t column) const {
    return {data + column / kPanelWidth * stride + row * kPanelWidth + column % kPanelWidth,
            stride};
  }
};

constexpr int64_t PackedFloats(int64_t depth, int64_t columns) {
  return depth * RoundUp(columns, kPanelWidth);
}

/// Writes the `depth` x `columns` matrix to `PackedFloats(depth, columns)` floats at `packed`.
Panels PackPanels(const StridedMatrix& matrix, int64_t depth, int64_t columns, float* packed);

}  // namespace kiln::kernels
