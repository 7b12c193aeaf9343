#pragma once

#include "op_proto/built-in/inc/built_in.h"

namespace ge {

// clang-format off

/// State that lives in a `Session`, whose graphs share it by the node's name.
REG_OP(Variable)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(index, Int, 0)
    .ATTR(value, Tensor, Tensor())
    .ATTR(container, String, "")
    .ATTR(shared_name, String, "")
    .KILN_BUILT_IN(Variable)

// clang-format on

}  // namespace ge
