#include "engines/cpu/vector_bindings.h"
#include "kernels/integer_pairs.h"
#include "kernels/parallel.h"
#include "kernels/quantize.h"
#include "ops/elementwise.h"
#include "ops/quantization.h"
#include "ops/strides.h"

namespace kiln::cpu {
namespace {

template <typename Op>
std::optional<Kernel> BindIntegerPairs(const Op& op, const BindContext& context) {
  const Shape& shape = context.output().shape();
  const Strides y = DenseStrides(shape);
  const Strides a = BroadcastStrides(context.inputs[0].shape(), shape);
  const Strides b = BroadcastStrides(context.inputs[1].shape(), shape);
  std::vector<kernels::IntegerPairs::Loop::Axis> axes;
  for (size_t i = 0; i < shape.size(); ++i) axes.push_back({shape[i], {y[i], a[i], b[i]}});
  auto plan = kernels::IntegerPairs::Plan(op.fn, context.inputs[0].dtype(), axes);
  if (!plan) return std::nullopt;
  const auto run = [plan = std::move(*plan)](const KernelArgs& args) {
    plan.Run(args.inputs[0], args.inputs[1], args.outputs[0], args.pool);
  };
  return Kernel{.name = "integers", .run = run, .flops = static_cast<double>(shape.elements())};
}

/// For Quantize and Dequantize between f32 and 8 bits, with a single scale.
template <typename From, typename To>
std::optional<Kernel> BindLevels(void (*convert)(const kernels::Levels&, const From*, To*, int64_t),
                                 DType real, DType levels, const BindContext& context) {
  const Tensor& scale = context.inputs[1];
  const bool is_signed = levels == DType::kInt8;
  if (real != DType::kFloat32 || scale.dtype() != real || scale.elements() != 1 ||
      (!is_signed && levels != DType::kUint8) ||
      (context.has(2) && context.inputs[2].elements() != 1)) {
    return std::nullopt;
  }
  const int64_t count = context.output().elements();
  const auto run = [=](const KernelArgs& args) {
    const auto* byte = args.input<uint8_t>(2);
    const int32_t zero = byte == nullptr ? 0 : (is_signed ? static_cast<int8_t>(*byte) : *byte);
    const kernels::Levels form{*args.input(1), zero, is_signed};
    kernels::ParallelRanges(args.pool, count, 1, [&](int64_t begin, int64_t end, int) {
      convert(form, args.input<From>(0) + begin, args.output<To>() + begin, end - begin);
    });
  };
  return Kernel{.name = "levels", .run = run, .flops = static_cast<double>(count)};
}

std::optional<Kernel> BindQuantize(const Quantize& op, const BindContext& context) {
  return BindLevels(kernels::QuantizeRow, context.inputs[0].dtype(), op.to, context);
}

std::optional<Kernel> BindDequantize(const Dequantize& op, const BindContext& context) {
  return BindLevels(kernels::DequantizeRow, op.to, context.inputs[0].dtype(), context);
}

}  // namespace

Bindings IntegerBindings() {
  return {BindingFor<Binary, BindIntegerPairs<Binary>>(),
          BindingFor<Compare, BindIntegerPairs<Compare>>(), BindingFor<Quantize, BindQuantize>(),
          BindingFor<Dequantize, BindDequantize>()};
}

}  // namespace kiln::cpu
