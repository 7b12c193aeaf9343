#pragma once

#include <memory>

#include "kernels/conv.h"

namespace kiln::kernels {

/// Whether Winograd's algorithm applies (3x3, stride 1, one group, channels-last, any dilation)
/// and should beat the direct one.
bool WinogradPays(const ConvShape& shape);

/// F(4x4, 3x3): 36 multiplies for 16 outputs in place of 144. Weights are transformed as they are
/// used, so they are stored, and fetched from memory, at a quarter of their transformed size.
/// The transforms would smear a NaN or an infinity over a tile: then the layer is redone directly.
std::unique_ptr<Convolution> PlanWinograd(const ConvShape& shape, int threads);

}  // namespace kiln::kernels
