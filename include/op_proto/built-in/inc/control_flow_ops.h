#pragma once

#include "op_proto/built-in/inc/built_in.h"

namespace ge {

// clang-format off

/// Only one output is live. Nodes that need the other do not run.
REG_OP(Switch)
    .INPUT(data, TensorType::ALL())
    .INPUT(pred, TensorType({DT_BOOL}))
    .OUTPUT(output_false, TensorType::ALL())
    .OUTPUT(output_true, TensorType::ALL())
    .KILN_BUILT_IN(Switch)

/// Passes on the live input and its index.
REG_OP(Merge)
    .DYNAMIC_INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OUTPUT(value_index, TensorType::IndexNumberType())
    .KILN_BUILT_IN(Merge)

// clang-format on

}  // namespace ge
