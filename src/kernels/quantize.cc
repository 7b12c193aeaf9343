#include "kernels/quantize.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantize.cc"
#include <hwy/foreach_target.h>

#include "kernels/quantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::kernels::HWY_NAMESPACE {

namespace {

/// Stores the levels of `real(offset, part)`.
template <class Real>
HWY_INLINE void WriteLevels(const LevelWriter write, const Floats scale, uint8_t* y, int64_t count,
                            const Real& real) {
  ForEachVectorPair(count, [&](int64_t i, auto part, auto vectors) KILN_INLINE_LAMBDA {
    constexpr int kCount = decltype(vectors)::value;
    Floats steps[kCount];
    KILN_UNROLL for (int v = 0; v < kCount; ++v) steps[v] =
        hn::Div(real(i + v * kLanes, part), scale);
    write.Store(steps, y + i, part);
  });
}

}  // namespace

void ToLevels(const Levels& levels, const float* x, uint8_t* y, int64_t count) {
  WriteLevels(LevelWriter(levels), Splat(levels.scale), y, count,
              [x](int64_t i, auto part) KILN_INLINE_LAMBDA { return part.Load(x + i); });
}

void FromLevels(const Levels& levels, const uint8_t* x, float* y, int64_t count) {
  const LevelReader read(levels);
  const Floats scale = Splat(levels.scale);
  ForEachVector(count, [&](int64_t i, auto part) KILN_INLINE_LAMBDA {
    part.Store(hn::Mul(read.Steps(x + i, part), scale), y + i);
  });
}

void BetweenLevels(const Requantization& form, const uint8_t* a, const uint8_t* b, uint8_t* y,
                   int64_t count) {
  const LevelReader read_a(form.a);
  const LevelReader read_b(form.b);
  const Floats a_scale = Splat(form.a.scale);
  const Floats b_scale = Splat(form.b.scale);
  const LevelWriter write(form.y, {form.clip.low / form.y.scale, form.clip.high / form.y.scale});
  WriteLevels(write, Splat(form.y.scale), y, count, [&](int64_t i, auto part) KILN_INLINE_LAMBDA {
    const Floats real = hn::Mul(read_a.Steps(a + i, part), a_scale);
    return b != nullptr ? hn::Add(real, hn::Mul(read_b.Steps(b + i, part), b_scale)) : real;
  });
}

Interval FindRange(const float* x, int64_t count) {
  Floats low = Zeros();
  Floats high = Zeros();
  Floats nans = Zeros();
  ForEachVectorPair(count, [&](int64_t i, auto part, auto vectors) KILN_INLINE_LAMBDA {
    const Floats a = part.Load(x + i);
    const Floats b = part.Load(x + i + (vectors - 1) * kLanes);
    low = hn::Min(low, hn::Min(a, b));
    high = hn::Max(high, hn::Max(a, b));
    nans = hn::Or(nans, hn::VecFromMask(kFloats, hn::Or(hn::IsNaN(a), hn::IsNaN(b))));
  });
  if (!hn::AllFalse(kFloats, hn::IsNaN(nans))) return {NAN, NAN};
  return {hn::GetLane(hn::MinOfLanes(kFloats, low)), LargestLane(high)};
}

}  // namespace kiln::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::kernels {

HWY_EXPORT(ToLevels);
HWY_EXPORT(FromLevels);
HWY_EXPORT(BetweenLevels);
HWY_EXPORT(FindRange);

void QuantizeRow(const Levels& levels, const float* x, uint8_t* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(ToLevels)(levels, x, y, count);
}

void DequantizeRow(const Levels& levels, const uint8_t* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(FromLevels)(levels, x, y, count);
}

void RequantizeRow(const Requantization& form, const uint8_t* a, const uint8_t* b, uint8_t* y,
                   int64_t count) {
  HWY_DYNAMIC_DISPATCH(BetweenLevels)(form, a, b, y, count);
}

Interval RangeWithZero(const float* x, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(FindRange)(x, count);
}

}  // namespace kiln::kernels
#endif
