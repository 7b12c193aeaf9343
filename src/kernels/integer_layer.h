#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "base/thread_pool.h"
#include "kernels/integer_store.h"
#include "kernels/window.h"

// Convolutions of 8-bit levels on channels-last images. A product is one with a single tap.
// Every algorithm gives the same sums, which are exact but for wrapping at 32 bits.
namespace kiln::kernels {

struct IntegerLayerShape {
  Window window;
  int64_t in_channels;
  int64_t out_channels;
  int64_t groups = 1;
  bool has_weight_zeros = false;
  /// No sum's magnitude is larger, whatever the input.
  int64_t largest_sum = INT64_MAX;

  int64_t group_inputs() const { return in_channels / groups; }
  int64_t group_outputs() const { return out_channels / groups; }
  int64_t depth() const { return window.taps() * group_inputs(); }
  int64_t multiplies() const { return window.output_pixels() * depth() * out_channels; }
  /// Its weights are then from `PackIntegerDepthwise`, and else panels for each group.
  bool is_depthwise() const {
    return groups > 1 && groups == in_channels && groups == out_channels;
  }
};

struct IntegerOperands {
  const uint8_t* x;
  /// Of x, whose padding is its zero point. The scale is not used.
  Levels form;
  const int8_t* weights;
  const int8_t* weight_zeros;  ///< One for each output channel, or null.
  IntegerEpilogue epilogue;
};

class IntegerLayerPlan {
 public:
  virtual ~IntegerLayerPlan() = default;
  /// For profiles.
  virtual std::string_view algorithm() const = 0;
  virtual size_t scratch_bytes() const = 0;
  virtual void Run(const IntegerOperands& operands, std::byte* scratch, ThreadPool& pool) const = 0;
};

/// Chooses the fastest of the algorithms below. The result must not be empty.
std::unique_ptr<IntegerLayerPlan> PlanIntegerLayer(const IntegerLayerShape& shape, int threads);

/// For any shape that is not depthwise.
std::unique_ptr<IntegerLayerPlan> PlanIntegerGemm(const IntegerLayerShape& shape, int threads);
std::unique_ptr<IntegerLayerPlan> PlanIntegerDepthwise(const IntegerLayerShape& shape, int threads);

bool SuitsIntegerWinograd(const IntegerLayerShape& shape);
/// An estimate of its time, as the multiplications that a product does meanwhile.
int64_t IntegerWinogradCost(const IntegerLayerShape& shape);
std::unique_ptr<IntegerLayerPlan> PlanIntegerWinograd(const IntegerLayerShape& shape, int threads);

}  // namespace kiln::kernels
