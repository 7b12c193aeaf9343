#pragma once

#include <cstdint>

// Between floats and levels of 8 bits, with one scale and zero point.
namespace kiln::kernels {

struct Levels {
  float scale;
  int32_t zero;
  bool is_signed;
};

/// Rounds ties to even and saturates. NaN gives the lowest level.
void QuantizeRow(const Levels& levels, const float* x, uint8_t* y, int64_t count);
void DequantizeRow(const Levels& levels, const uint8_t* x, float* y, int64_t count);

}  // namespace kiln::kernels
