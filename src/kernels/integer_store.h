#pragma once

#include <cstdint>
#include <optional>

#include "base/functions.h"
#include "kernels/quantize.h"

namespace kiln::kernels {

/// What an integer layer makes of its sums. The members are in the order of their use, and pointers
/// may be null.
struct IntegerEpilogue {
  enum class Result : uint8_t { kSums, kFloats, kLevels };

  /// Rounds to a whole number within `range`, and multiplies that by `step`.
  struct Rounding {
    Interval range;
    float step;
  };

  /// `kSums` are stored right after the bias.
  Result result = Result::kSums;
  // One for each column.
  const int32_t* bias = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;

  std::optional<Rounding> rounding;
  /// Laid out like the result: floats, or levels if `residual_levels` is set.
  const void* residual = nullptr;
  std::optional<Levels> residual_levels;
  Activation activation;
  /// For `kLevels`. The scale must be positive.
  Levels levels;

  void* y = nullptr;
  int64_t stride = 0;  ///< Elements from row to row.
};

/// The sums of one panel's columns, for consecutive rows of a result.
struct SumBlock {
  int32_t* sums;  ///< [rows][16]. Storing may overwrite them.
  int64_t row, rows, column, columns;
};

void StoreSums(const IntegerEpilogue& epilogue, const SumBlock& block);

}  // namespace kiln::kernels
