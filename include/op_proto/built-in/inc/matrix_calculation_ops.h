#pragma once

#include "op_proto/built-in/inc/built_in.h"

namespace ge {

// clang-format off

REG_OP(MatMul)
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .OPTIONAL_INPUT(bias, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(transpose_x1, Bool, false)
    .ATTR(transpose_x2, Bool, false)
    .KILN_BUILT_IN(MatMul)

REG_OP(MatMulV2)
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .OPTIONAL_INPUT(bias, TensorType::ALL())
    .OPTIONAL_INPUT(offset_w, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(transpose_x1, Bool, false)
    .ATTR(transpose_x2, Bool, false)
    .ATTR(offset_x, Int, 0)
    .KILN_BUILT_IN(MatMulV2)

REG_OP(BatchMatMul)
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(adj_x1, Bool, false)
    .ATTR(adj_x2, Bool, false)
    .KILN_BUILT_IN(BatchMatMul)

REG_OP(BatchMatMulV2)
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .OPTIONAL_INPUT(bias, TensorType::ALL())
    .OPTIONAL_INPUT(offset_w, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(adj_x1, Bool, false)
    .ATTR(adj_x2, Bool, false)
    .ATTR(offset_x, Int, 0)
    .KILN_BUILT_IN(BatchMatMulV2)

/// `w` is [num_output, K], or [K, num_output] with `transpose`.
REG_OP(FullyConnection)
    .INPUT(x, TensorType::ALL())
    .INPUT(w, TensorType::ALL())
    .OPTIONAL_INPUT(b, TensorType::ALL())
    .OPTIONAL_INPUT(offset_w, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .REQUIRED_ATTR(num_output, Int)
    .ATTR(transpose, Bool, false)
    .ATTR(axis, Int, 1)
    .ATTR(offset_x, Int, 0)
    .KILN_BUILT_IN(FullyConnection)

// clang-format on

}  // namespace ge
