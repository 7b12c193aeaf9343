#pragma once

#include "op_proto/built-in/inc/built_in.h"

namespace ge {

// clang-format off

/// Only carries control edges.
REG_OP(NoOp)
    .KILN_BUILT_IN(NoOp)

// clang-format on

}  // namespace ge
