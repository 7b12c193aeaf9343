#include "kernels/softmax.h"

#include <algorithm>
#include <cmath>

#include "kernels/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/softmax.cc"
#include <hwy/foreach_target.h>

#include "kernels/row_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::kernels::HWY_NAMESPACE {
namespace {

void SoftmaxRow(const float* x, float* y, int64_t length) {
  const Floats scale = Splat(1.0f / ExpRow(x, RowLargest(x, length), y, length));
  ForEachVector(length, [&](int64_t i, auto part) KILN_INLINE_LAMBDA {
    part.Store(hn::Mul(part.Load(y + i), scale), y + i);
  });
}

void LogSoftmaxRow(const float* x, float* y, int64_t length) {
  const Floats top = Splat(RowLargest(x, length));
  Floats sum = Zeros();
  ForEachVector(length, [&](int64_t i, auto part) KILN_INLINE_LAMBDA {
    sum = hn::Add(sum, part.FillRest(ExpOfNonPositive(hn::Sub(part.Load(x + i), top)), Zeros()));
  });
  const Floats log_sum = Splat(std::log(SumLanes(sum)));
  ForEachVector(length, [&](int64_t i, auto part) KILN_INLINE_LAMBDA {
    part.Store(hn::Sub(hn::Sub(part.Load(x + i), top), log_sum), y + i);
  });
}

/// Each lane is one slice, whose elements lie `stride` apart.
template <class Part>
HWY_INLINE void SoftmaxDownLanes(Part part, bool logarithm, const float* x, float* y,
                                 int64_t length, int64_t stride) {
  const int64_t end = length * stride;
  Floats top = Splat(-kInfinity);
  for (int64_t i = 0; i < end; i += stride) top = hn::Max(top, part.Load(x + i));
  Floats sum = Zeros();
  for (int64_t i = 0; i < end; i += stride) {
    const Floats shifted = hn::Sub(part.Load(x + i), top);
    const Floats e = ExpOfNonPositive(shifted);
    sum = hn::Add(sum, e);
    part.Store(logarithm ? shifted : e, y + i);
  }
  const Floats scale = logarithm ? Splat(1.0f) : hn::Div(Splat(1.0f), sum);
  const Floats shift = logarithm ? Log(sum) : Zeros();
  for (int64_t i = 0; i < end; i += stride) {
    part.Store(hn::MulSub(part.Load(y + i), scale, shift), y + i);
  }
}

}  // namespace

/// Handles `columns` neighbouring slices.
void SoftmaxSlices(const AxisSplit& split, bool logarithm, const float* x, float* y,
                   int64_t columns) {
  if (split.inner > 1) {
    ForEachVector(columns, [&](int64_t i, auto part) KILN_INLINE_LAMBDA {
      SoftmaxDownLanes(part, logarithm, x + i, y + i, split.length, split.inner);
    });
  } else if (logarithm) {
    LogSoftmaxRow(x, y, split.length);
  } else {
    SoftmaxRow(x, y, split.length);
  }
}

}  // namespace kiln::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::kernels {

HWY_EXPORT(SoftmaxSlices);

void Softmax(const AxisSplit& split, bool logarithm, const float* x, float* y, ThreadPool& pool) {
  constexpr int64_t kWorkPerElement = 4;
  ForEachStrip(pool, split, kWorkPerElement, [&](int64_t outer, int64_t first, int64_t columns) {
    const int64_t at = outer * split.length * split.inner + first;
    HWY_DYNAMIC_DISPATCH(SoftmaxSlices)(split, logarithm, x + at, y + at, columns);
  });
}

}  // namespace kiln::kernels
#endif
