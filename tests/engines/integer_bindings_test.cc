#include <gtest/gtest.h>

#include <limits>

#include "engines/against_reference.h"
#include "ops/elementwise.h"

namespace kiln {
namespace {

void ExpectIntegerKernels(const Tensor& a, const Tensor& b) {
  using enum BinaryFn;
  using enum CompareFn;
  for (const auto fn : {kAdd, kSub, kMul, kMax, kMin})
    ExpectKernel("integers", Binary{fn}, {a, b}, 0);
  for (const auto fn : {kEqual, kNotEqual, kLess, kLessOrEqual, kGreater, kGreaterOrEqual}) {
    ExpectKernel("integers", Compare{fn}, {a, b}, 0);
  }
}

TEST(IntegerBindings, BroadcastOverBlocksTailsAndTiles) {
  const std::pair<Shape, Shape> shapes[] = {
      {{}, {}}, {{3, 1}, {37}}, {{2, 1, 16}, {5, 1}}, {{4100}, {4100}}, {{1500, 3}, {3}}};
  for (const DType dtype : {DType::kInt32, DType::kInt64}) {
    for (const auto& [a, b] : shapes) ExpectIntegerKernels(Noise(a, dtype), Noise(b, dtype));
  }
}

TEST(IntegerBindings, WrapAtTheEndsOfTheRange) {
  using Limits = std::numeric_limits<int64_t>;
  const Tensor ends = IntList({Limits::min(), -1, 0, Limits::max()});
  ExpectIntegerKernels(ends.Reshaped({4, 1}), ends);
}

}  // namespace
}  // namespace kiln
