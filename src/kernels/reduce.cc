#include "kernels/reduce.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce.cc"
#include <hwy/foreach_target.h>

#include "kernels/row_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::kernels::HWY_NAMESPACE {
namespace {

template <ReduceFn kFn>
constexpr float kNeutral = kFn == ReduceFn::kSum    ? 0.0f
                           : kFn == ReduceFn::kProd ? 1.0f
                           : kFn == ReduceFn::kMax  ? -kInfinity
                                                    : kInfinity;

template <ReduceFn kFn>
HWY_INLINE Floats Join(Floats a, Floats b) {
  if constexpr (kFn == ReduceFn::kSum) return hn::Add(a, b);
  if constexpr (kFn == ReduceFn::kProd) return hn::Mul(a, b);
  return kFn == ReduceFn::kMax ? Larger(a, b) : Smaller(a, b);
}

/// Long axes are reduced in runs of this many steps, whose results are then joined. One running
/// float sum would lose the small terms.
constexpr int64_t kRun = 256;

template <ReduceFn kFn>
float ReduceRow(const float* x, int64_t length) {
  const Floats neutral = Splat(kNeutral<kFn>);
  const auto join = [](Floats a, Floats b) KILN_INLINE_LAMBDA { return Join<kFn>(a, b); };
  Floats total = neutral;
  for (int64_t first = 0; first < length; first += kRun * 4 * kLanes) {
    const auto step = [&](Floats run, int64_t i, auto part) KILN_INLINE_LAMBDA {
      return join(run, part.FillRest(part.Load(x + first + i), neutral));
    };
    total = join(total, FoldRow(std::min(kRun * 4 * kLanes, length - first), neutral, step, join));
  }
  if constexpr (kFn == ReduceFn::kSum) return SumLanes(total);
  float lanes[kLanes];
  StoreFloats(total, lanes);
  for (int64_t i = 1; i < HWY_MIN(kLanes, length); ++i) total = join(total, Splat(lanes[i]));
  return hn::GetLane(total);
}

/// totals = join(totals, row), where `totals` is padded to whole vectors.
template <ReduceFn kFn>
HWY_INLINE void JoinInto(float* totals, const float* row, int64_t columns) {
  ForEachVector(columns, [&](int64_t i, auto part) KILN_INLINE_LAMBDA {
    StoreFloats(Join<kFn>(LoadFloats(totals + i), part.Load(row + i)), totals + i);
  });
}

template <ReduceFn kFn>
void ReduceStripWith(const AxisSplit& split, const float* x, float* y, int64_t columns) {
  if (split.inner == 1) {
    *y = ReduceRow<kFn>(x, split.length);
    return;
  }
  HWY_ALIGN float totals[kStripColumns];
  HWY_ALIGN float run[kStripColumns];
  const int64_t padded = RoundUp(columns, kLanes);
  std::fill_n(totals, padded, kNeutral<kFn>);
  for (int64_t first = 0; first < split.length; first += kRun) {
    std::fill_n(run, padded, kNeutral<kFn>);
    for (int64_t i = first; i < std::min(first + kRun, split.length); ++i) {
      JoinInto<kFn>(run, x + i * split.inner, columns);
    }
    JoinInto<kFn>(totals, run, padded);
  }
  std::copy_n(totals, columns, y);
}

}  // namespace

void ReduceStrip(ReduceFn fn, const AxisSplit& split, const float* x, float* y, int64_t columns) {
  using enum ReduceFn;
  if (fn == kProd) return ReduceStripWith<kProd>(split, x, y, columns);
  if (fn == kMax) return ReduceStripWith<kMax>(split, x, y, columns);
  if (fn == kMin) return ReduceStripWith<kMin>(split, x, y, columns);
  ReduceStripWith<kSum>(split, x, y, columns);
  if (fn == kSum) return;
  for (int64_t i = 0; i < columns; ++i) y[i] /= static_cast<float>(split.length);
}

}  // namespace kiln::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::kernels {

HWY_EXPORT(ReduceStrip);

void Reduce(ReduceFn fn, const AxisSplit& split, const float* x, float* y, ThreadPool& pool) {
  ForEachStrip(pool, split, 1, [&](int64_t outer, int64_t first, int64_t columns) {
    HWY_DYNAMIC_DISPATCH(ReduceStrip)
    (fn, split, x + outer * split.length * split.inner + first, y + outer * split.inner + first,
     columns);
  });
}

void ArgReduce(ArgExtreme which, const AxisSplit& split, const float* x, int64_t* y,
               ThreadPool& pool) {
  const ReduceFn fn = which.smallest ? ReduceFn::kMin : ReduceFn::kMax;
  const int64_t start = which.last ? split.length - 1 : 0;
  const int64_t step = which.last ? -1 : 1;
  ForEachStrip(pool, split, 2, [&](int64_t outer, int64_t first, int64_t columns) {
    const float* strip = x + outer * split.length * split.inner + first;
    float extremes[kStripColumns];
    HWY_DYNAMIC_DISPATCH(ReduceStrip)(fn, split, strip, extremes, columns);
    for (int64_t c = 0; c < columns; ++c) {
      // The search stops at the far end without looking, so it cannot leave the slice.
      int64_t at = start;
      for (int64_t left = split.length - 1; left > 0; --left, at += step) {
        const float value = strip[at * split.inner + c];
        if (value == extremes[c] || std::isnan(value)) break;
      }
      y[outer * split.inner + first + c] = at;
    }
  });
}

}  // namespace kiln::kernels
#endif
