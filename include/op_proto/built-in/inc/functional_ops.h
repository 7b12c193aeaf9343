#pragma once

#include "op_proto/built-in/inc/built_in.h"

namespace ge {

// clang-format off

// A scalar is true if it is not zero, and any other tensor if it has an element.
REG_OP(If)
    .INPUT(cond, TensorType::ALL())
    .DYNAMIC_INPUT(input, TensorType::ALL())
    .DYNAMIC_OUTPUT(output, TensorType::ALL())
    .GRAPH(then_branch)
    .GRAPH(else_branch)
    .KILN_BUILT_IN(If)

REG_OP(StatelessIf)
    .INPUT(cond, TensorType::ALL())
    .DYNAMIC_INPUT(input, TensorType::ALL())
    .DYNAMIC_OUTPUT(output, TensorType::ALL())
    .GRAPH(then_branch)
    .GRAPH(else_branch)
    .KILN_BUILT_IN(StatelessIf)

/// An index out of range picks the last branch.
REG_OP(Case)
    .INPUT(branch_index, TensorType::IndexNumberType())
    .DYNAMIC_INPUT(input, TensorType::ALL())
    .DYNAMIC_OUTPUT(output, TensorType::ALL())
    .DYNAMIC_GRAPH(branches)
    .KILN_BUILT_IN(Case)

REG_OP(While)
    .DYNAMIC_INPUT(input, TensorType::ALL())
    .DYNAMIC_OUTPUT(output, TensorType::ALL())
    .GRAPH(cond)
    .GRAPH(body)
    .ATTR(parallel_iterations, Int, 10)
    .KILN_BUILT_IN(While)

REG_OP(StatelessWhile)
    .DYNAMIC_INPUT(input, TensorType::ALL())
    .DYNAMIC_OUTPUT(output, TensorType::ALL())
    .GRAPH(cond)
    .GRAPH(body)
    .ATTR(parallel_iterations, Int, 10)
    .KILN_BUILT_IN(StatelessWhile)

/// In the body, `Data` 0 is the counter and `Data` i + 1 is input i.
REG_OP(For)
    .INPUT(start, TensorType::ALL())
    .INPUT(limit, TensorType::ALL())
    .INPUT(delta, TensorType::ALL())
    .DYNAMIC_INPUT(input, TensorType::ALL())
    .DYNAMIC_OUTPUT(output, TensorType::ALL())
    .GRAPH(body)
    .KILN_BUILT_IN(For)

REG_OP(PartitionedCall)
    .DYNAMIC_INPUT(args, TensorType::ALL())
    .DYNAMIC_OUTPUT(output, TensorType::ALL())
    .GRAPH(f)
    .ATTR(config, String, "")
    .ATTR(config_proto, String, "")
    .ATTR(executor_type, String, "")
    .KILN_BUILT_IN(PartitionedCall)

// clang-format on

}  // namespace ge
