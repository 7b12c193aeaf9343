#include "kernels/integer_layer.h"

#include "kernels/integer_tiles.h"

namespace kiln::kernels {

std::unique_ptr<IntegerLayerPlan> PlanIntegerLayer(const IntegerLayerShape& shape, int threads) {
  if (shape.is_depthwise()) return PlanIntegerDepthwise(shape, threads);
  // Winograd's operands need words, of which a CPU with dot products multiplies a quarter as many.
  const bool gains = DotStaging() == nullptr && SuitsIntegerWinograd(shape) &&
                     IntegerWinogradCost(shape) < shape.multiplies();
  return gains ? PlanIntegerWinograd(shape, threads) : PlanIntegerGemm(shape, threads);
}

}  // namespace kiln::kernels
