#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "engines/kernel.h"

namespace kiln::cpu {

/// Chooses a tuned kernel for a step of one operator type. It gives nothing to pass the step on: to
/// the next binding of that type, and at last to the reference engine.
struct Binding {
  std::string_view type;
  std::optional<Kernel> (*bind)(const Operation& operation, const BindContext& context);
};
using Bindings = std::vector<Binding>;

/// For `std::optional<Kernel> Bind(const Op&, const BindContext&)`.
template <Operator Op, auto Bind>
Binding BindingFor() {
  return {Op::kType, [](const Operation& operation, const BindContext& context) {
            return std::optional<Kernel>(Bind(*operation.As<Op>(), context));
          }};
}

/// Products, convolutions and pooling.
Bindings DenseBindings();
/// The same on 8-bit levels, and the steps to and from those.
Bindings QuantizedBindings();
/// Everything that streams through memory: element-wise work, norms, attention, data movement.
Bindings VectorBindings();
/// Image pre-processing.
Bindings AippBindings();
/// The kernels that plug-ins give their own operators.
Bindings PluginBindings();

}  // namespace kiln::cpu
