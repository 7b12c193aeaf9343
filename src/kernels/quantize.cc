#include "kernels/quantize.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantize.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<uint8_t, FloatTag> kBytes;

/// Signed levels are worked on as unsigned ones, 128 higher, which differ in the top bit alone.
struct UnsignedLevels {
  uint8_t flip;
  float zero;

  explicit UnsignedLevels(const Levels& levels)
      : flip(levels.is_signed ? 128 : 0), zero(static_cast<float>(levels.zero + flip)) {}
};

}  // namespace

void ToLevels(const Levels& levels, const float* x, uint8_t* y, int64_t count) {
  const UnsignedLevels form(levels);
  // Adding 1.5 * 2^23 rounds to a whole number. What it rounds wrongly saturates anyway.
  const Floats rounder = Splat(0x1.8p23f);
  const auto convert = [&](Floats real) KILN_INLINE_LAMBDA {
    const Floats whole = hn::Sub(hn::Add(hn::Div(real, Splat(levels.scale)), rounder), rounder);
    const Floats level = hn::Add(whole, Splat(form.zero));
    const Floats held = hn::IfThenElseZero(hn::Gt(level, Zeros()), hn::Min(level, Splat(255)));
    return hn::Xor(hn::DemoteTo(kBytes, hn::ConvertTo(kInts, held)), hn::Set(kBytes, form.flip));
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) hn::StoreU(convert(LoadFloats(x + i)), kBytes, y + i);
  uint8_t tail[kLanes];
  hn::StoreU(convert(LoadTail(x + i, count - i)), kBytes, tail);
  std::copy_n(tail, count - i, y + i);
}

void FromLevels(const Levels& levels, const uint8_t* x, float* y, int64_t count) {
  const UnsignedLevels form(levels);
  const auto convert = [&](const uint8_t* from) KILN_INLINE_LAMBDA {
    const auto bytes = hn::Xor(hn::LoadU(kBytes, from), hn::Set(kBytes, form.flip));
    const Floats level = hn::ConvertTo(kFloats, hn::PromoteTo(kInts, bytes));
    return hn::Mul(hn::Sub(level, Splat(form.zero)), Splat(levels.scale));
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) StoreFloats(convert(x + i), y + i);
  uint8_t tail[kLanes] = {};
  std::copy_n(x + i, count - i, tail);
  StoreTail(convert(tail), y + i, count - i);
}

}  // namespace kiln::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::kernels {

HWY_EXPORT(ToLevels);
HWY_EXPORT(FromLevels);

void QuantizeRow(const Levels& levels, const float* x, uint8_t* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(ToLevels)(levels, x, y, count);
}

void DequantizeRow(const Levels& levels, const uint8_t* x, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(FromLevels)(levels, x, y, count);
}

}  // namespace kiln::kernels
#endif
