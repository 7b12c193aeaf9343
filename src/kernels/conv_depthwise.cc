#include "kernels/conv_depthwise.h"

#include <algorithm>

#include "kernels/gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv_depthwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::kernels::HWY_NAMESPACE {
namespace {

// Eight sums keep both multiply-add units busy, and leave 16 registers room for 7 taps.
constexpr int kPixels = 8;
using Sums = Tile<kPixels, 1>;

/// What the tiles of a run share. Distances are in floats.
struct Rows {
  WindowAxis x;
  int64_t channels;
  const float* image;
  int64_t first;  ///< The first input row under the filter, from `image`.
  int64_t step;
  int64_t ring;
  int64_t count;
  const float* weights;  ///< Of the first of those rows.
};

/// A filter row of known width slides in registers: each input is loaded once for all its taps.
template <int kTaps, int kStride>
struct SlidingRow {
  static constexpr int kSpan = (kPixels - 1) * kStride + kTaps;

  /// `at` is the offset of input pixel `left`, which is padding, like others, only if `kEdge`.
  template <bool kEdge, class Part>
  static HWY_INLINE void Add(Sums& sums, const Rows& rows, int64_t at, int64_t left,
                             const float* weights, Part part) {
    Floats taps[kTaps];
    KILN_UNROLL for (int t = 0; t < kTaps; ++t) taps[t] = part.Load(weights + t * rows.channels);
    const float* from = rows.image + at;
    KILN_UNROLL for (int i = 0; i < kSpan; ++i, from += rows.channels) {
      if (kEdge && static_cast<uint64_t>(left + i) >= static_cast<uint64_t>(rows.x.input)) continue;
      const Floats input = part.Load(from);
      KILN_UNROLL for (int t = 0; t < kTaps; ++t) {
        const int pixel = (i - t) / kStride;
        if (i < t || (i - t) % kStride != 0 || pixel >= kPixels) continue;
        sums[pixel][0] = hn::MulAdd(input, taps[t], sums[pixel][0]);
      }
    }
  }
};

/// A filter row of any width, stride and dilation.
struct AnyRow {
  template <bool kEdge, class Part>
  static HWY_INLINE void Add(Sums& sums, const Rows& rows, int64_t at, int64_t left,
                             const float* weights, Part part) {
    for (int64_t t = 0; t < rows.x.kernel; ++t) {
      const Floats tap = part.Load(weights + t * rows.channels);
      KILN_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        const int64_t i = pixel * rows.x.stride + t * rows.x.dilation;
        if (kEdge && !rows.x.Contains(left + i)) continue;
        const Floats input = part.Load(rows.image + at + i * rows.channels);
        sums[pixel][0] = hn::MulAdd(input, tap, sums[pixel][0]);
      }
    }
  }
};

template <class Row, bool kEdge, class Part>
HWY_INLINE void SumRows(Sums& sums, const Rows& rows, int64_t left, int64_t channel, Part part) {
  ClearTile(sums);
  const float* weights = rows.weights + channel;
  int64_t row = rows.first;
  for (int64_t i = 0; i < rows.count; ++i, weights += rows.x.kernel * rows.channels) {
    Row::template Add<kEdge>(sums, rows, row + left * rows.channels + channel, left, weights, part);
    row += rows.step;
    if (row >= rows.ring) row -= rows.ring;
  }
}

/// All channels of up to eight pixels. The last vector steps back to overlap the one before it.
template <class Row, bool kEdge>
HWY_NOINLINE void ConvolvePixels(const Rows rows, const TileWriter writer, int64_t left,
                                 int64_t offset, int64_t pixels) {
  for (int64_t next = 0; next < rows.channels; next += kLanes) {
    const int64_t channel = std::min(next, rows.channels - kLanes);
    Sums sums;
    SumRows<Row, kEdge>(sums, rows, left, channel, WholeVector{});
    writer.Write(sums, offset + channel, channel, kEdge ? pixels : kPixels, kLanes);
  }
}

template <class Row>
void ConvolveRun(const Rows& rows, const DepthwiseRun& run) {
  const TileWriter writer(run.epilogue, run.out, rows.channels);
  for (int64_t done = 0; done < run.pixels; done += kPixels) {
    const int64_t left = rows.x.Start(run.x + done);
    const int64_t pixels = std::min<int64_t>(kPixels, run.pixels - done);
    const int64_t offset = done * rows.channels;
    if (rows.channels < kLanes) {
      Sums sums;
      SumRows<AnyRow, true>(sums, rows, left, 0, PartVector{rows.channels});
      writer.Write(sums, offset, 0, pixels, rows.channels);
    } else if (pixels == kPixels && left >= 0 && left + rows.x.Span(kPixels) <= rows.x.input) {
      ConvolvePixels<Row, false>(rows, writer, left, offset, pixels);
    } else {
      ConvolvePixels<Row, true>(rows, writer, left, offset, pixels);
    }
  }
}

}  // namespace

void ConvolveDepthwiseRun(const Window& window, int64_t channels, const DepthwiseRun& run) {
  const WindowAxis& x = window.x;
  const WindowAxis::Taps taps = window.y.TapsInside(run.y);
  const int64_t top = window.y.Start(run.y) + taps.begin * window.y.dilation;
  const int64_t row_floats = x.input * channels;
  const Rows rows{.x = x,
                  .channels = channels,
                  .image = run.image,
                  .first = top % run.ring_rows * row_floats,
                  .step = window.y.dilation * row_floats,
                  .ring = run.ring_rows * row_floats,
                  .count = taps.size(),
                  .weights = run.weights + taps.begin * x.kernel * channels};
  const auto is = [&](int64_t kernel, int64_t stride) {
    return x.kernel == kernel && x.stride == stride && x.dilation == 1;
  };
  if constexpr (kLanes > 1) {
    if (is(3, 1)) return ConvolveRun<SlidingRow<3, 1>>(rows, run);
    if (is(3, 2)) return ConvolveRun<SlidingRow<3, 2>>(rows, run);
    if (is(5, 1)) return ConvolveRun<SlidingRow<5, 1>>(rows, run);
    if (is(5, 2)) return ConvolveRun<SlidingRow<5, 2>>(rows, run);
    if (is(7, 1)) return ConvolveRun<SlidingRow<7, 1>>(rows, run);
  }
  ConvolveRun<AnyRow>(rows, run);
}

}  // namespace kiln::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::kernels {
namespace {

class DepthwiseConv final : public Convolution {
 public:
  explicit DepthwiseConv(const ConvShape& shape) : shape_(shape) {}

  std::string_view algorithm() const override { return "conv.depthwise"; }

  void Run(const ConvOperands& operands, void* /*scratch*/, ThreadPool& pool) const override {
    const Window& window = shape_.window;
    const int64_t channels = shape_.filter.groups;
    // Loads and stores make a depthwise multiply-add about three times as dear as a product's.
    const RowRuns runs(window, TasksFor(3 * shape_.multiplies(), pool.size()), 8);
    pool.ParallelFor(runs.tasks(), [&](int64_t task, int /*thread*/) {
      runs.ForEachRun(task, [&](const RowRuns::Run& run) {
        const int64_t offset =
            ((run.image * window.y.output + run.y) * window.x.output + run.x) * channels;
        ConvolveDepthwise(
            window, channels,
            {operands.x + run.image * window.y.input * window.x.input * channels,
             std::max<int64_t>(window.y.input, 1), run.y, run.x, run.pixels, operands.weights,
             operands.y + offset, operands.epilogue.From(offset, 0)});
      });
    });
  }

 private:
  ConvShape shape_;
};

}  // namespace

HWY_EXPORT(ConvolveDepthwiseRun);

void ConvolveDepthwise(const Window& window, int64_t channels, const DepthwiseRun& run) {
  HWY_DYNAMIC_DISPATCH(ConvolveDepthwiseRun)(window, channels, run);
}

std::unique_ptr<Convolution> PlanDepthwise(const ConvShape& shape) {
  return std::make_unique<DepthwiseConv>(shape);
}

}  // namespace kiln::kernels
#endif
