#include "frontends/onnx/operators/families.h"

#include "frontends/onnx/frontend.h"

namespace kiln {

void RegisterOnnxOperators(Registry& registry) {
  using namespace onnx;
  const Domain standard(registry, kStandardDomain);
  for (const auto add : {AddConvolutionOperators, AddElementwiseOperators, AddIndexingOperators,
                         AddMovementOperators, AddNormalizationOperators, AddProductOperators,
                         AddReductionOperators, AddShapeOperators}) {
    add(standard);
  }
}

}  // namespace kiln
