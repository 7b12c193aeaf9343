#include "ops/packed.h"

#include "ops/define.h"

namespace kiln {
namespace {

constexpr int64_t kPackedPanelWidth = 16;

Dims PackedMatrixDims(const Dim& depth, const Dim& columns) {
  return {CeilDiv(columns, kPackedPanelWidth), depth, kPackedPanelWidth};
}

/// `inputs` and `outputs` are those of one group.
Dims PackedFilterDims(const PackFilter& op, const Dim& taps, const Dim& inputs,
                      const Dim& outputs) {
  const bool is_narrow = inputs == outputs && inputs.value_or(0) > 0 && 8 % inputs.value() == 0;
  if (!op.transposed && op.groups > 1 && is_narrow) return {taps * inputs, outputs * op.groups};
  Dims dims = PackedMatrixDims(taps * inputs, outputs);
  dims.insert(dims.begin(), op.groups);
  return dims;
}

void RequireFloats(const Operands& in, size_t input, const Dims& dims, std::string_view what) {
  in.RequireDType(input, DType::kFloat32);
  const Dims& found = in.dims(input);
  const auto may_match = [](const Dim& a, const Dim& b) { return !a.DiffersFrom(b); };
  // A length that overflowed is unknown, and would match anything.
  const bool overflowed = ConstantDims(in.dims(0)) && !ConstantDims(dims);
  if (overflowed || !std::ranges::equal(found, dims, may_match)) {
    Fail("{} should be {} for the input {}, not {}", what, ToString(dims), ToString(in.dims(0)),
         ToString(found));
  }
}

/// Checks the layer's weights, and the bias that follows them.
void RequireLayer(const Operands& in, size_t weights, const Dims& dims, int64_t outputs) {
  in.RequireDType(0, DType::kFloat32);
  if (outputs < 1) Fail("a packed layer needs outputs, but has {}", outputs);
  RequireFloats(in, weights, dims, "the packed weights");
  if (in.has(weights + 1)) RequireFloats(in, weights + 1, {outputs}, "the bias");
}

Dims WithResidual(const Operands& in, size_t residual, Dims result) {
  if (in.has(residual)) RequireFloats(in, residual, result, "the residual");
  return result;
}

Dims MatMulLayer(const PackedMatMul& op, const Operands& in, size_t weights, Dims x) {
  if (x.empty()) Fail("a product needs a vector or a matrix, but got a scalar");
  RequireLayer(in, weights, PackedMatrixDims(x.back(), op.outputs), op.outputs);
  x.back() = op.outputs;
  return x;
}

/// Checks a convolution of either direction on the channels-last `x`.
void RequireFilter(const Operands& in, size_t weights, const PackFilter& pack,
                   const Sliding& window, int64_t outputs, const Dims& x) {
  if (x.size() != 3 && x.size() != 4) Fail("the input {} is no signal or image", ToString(x));
  window.Check(x.size() - 2);
  if (pack.groups < 1 || outputs % pack.groups != 0 || x.back().value_or(0) % pack.groups != 0 ||
      x.back() == 0) {
    Fail("{} inputs and {} outputs do not make {} groups", ToString(x.back()), outputs,
         pack.groups);
  }
  const Dim inputs =
      in.rank(weights) == 2 ? outputs / pack.groups : FloorDiv(x.back(), pack.groups);
  Unify(x.back(), inputs * pack.groups, "the input's and the weights' channels");
  RequireLayer(in, weights, PackedFilterDims(pack, window.taps(), inputs, outputs / pack.groups),
               outputs);
}

Dims ConvLayer(const PackedConv& op, const Operands& in, size_t weights, Dims x) {
  if (op.planar && !op.can_be_planar()) Fail("this convolution cannot read a planar input");
  if (op.planar && x.size() > 2) std::rotate(x.begin() + 1, x.begin() + 2, x.end());
  RequireFilter(in, weights, {op.conv.groups}, op.conv.window, op.outputs, x);
  const auto spatial = std::span(x).subspan(1, x.size() - 2);
  std::ranges::copy(op.conv.window.OutputDims(spatial), spatial.begin());
  x.back() = op.outputs;
  return x;
}

}  // namespace

Dims PackMatrix::Infer(const Operands& in) const {
  in.RequireDType(0, DType::kFloat32);
  in.RequireRank(0, 2);
  return PackedMatrixDims(in.dims(0)[transposed ? 1 : 0], in.dims(0)[transposed ? 0 : 1]);
}

Dims PackFilter::Infer(const Operands& in) const {
  in.RequireDType(0, DType::kFloat32);
  const Dims& w = in.dims(0);
  if (w.size() < 3 || groups < 1 || w[0].value_or(0) % groups != 0) {
    Fail("{} are not the weights of a convolution with {} groups", ToString(w), groups);
  }
  const Dim taps = Product(std::span(w).subspan(2));
  const Dim first = FloorDiv(w[0], groups);
  return PackedFilterDims(*this, taps, transposed ? first : w[1], transposed ? w[1] : first);
}

Dims PackedMatMul::Infer(const Operands& in) const {
  return WithResidual(in, kPackedResidual, MatMulLayer(*this, in, kPackedWeights, in.dims(0)));
}

bool PackedConv::can_be_planar() const {
  const Sliding& window = conv.window;
  window.Check(window.axes());
  for (size_t axis = 0; axis < window.axes(); ++axis) {
    if (window.dilation(axis) != 1 || window.stride(axis) > window.kernel[axis]) return false;
  }
  return conv.groups == 1;
}

Dims PackedConv::Infer(const Operands& in) const {
  return WithResidual(in, kPackedResidual, ConvLayer(*this, in, kPackedWeights, in.dims(0)));
}

Dims PackedConvTranspose::Infer(const Operands& in) const {
  Dims x = in.dims(0);
  RequireFilter(in, kPackedWeights, {conv.groups, true}, conv.window, outputs, x);
  const auto spatial = std::span(x).subspan(1, x.size() - 2);
  std::ranges::copy(conv.OutputDims(spatial), spatial.begin());
  x.back() = outputs;
  return WithResidual(in, kPackedResidual, x);
}

Dims SeparableConv::Infer(const Operands& in) const {
  Dims x = in.dims(0);
  if (expansion) x = MatMulLayer(*expansion, in, kExpansion, x);
  if (in.dims(0).empty() || in.dims(0).back() == 0) Fail("the input has no channels");
  in.RequireRank(kDepthwise, 2);
  if (!depthwise.is_depthwise()) Fail("the middle layer is not depthwise");
  x = ConvLayer(depthwise, in, kDepthwise, x);
  if (projection) x = MatMulLayer(*projection, in, kProjection, x);
  return WithResidual(in, kResidual, x);
}

OpFamily PackedOps() {
  return Define<PackMatrix, PackFilter, PackedMatMul, PackedConv, PackedConvTranspose,
                SeparableConv>();
}

}  // namespace kiln
