#pragma once

// The headers of this folder are the one statement of each built-in operator's ports, attributes
// and defaults. The library reads them too, with its own meaning for the macros, to fill its table.
#ifndef REG_OP
#include "graph/operator_reg.h"
#endif

#define KILN_UNARY_OP(Type) \
  REG_OP(Type).INPUT(x, TensorType::ALL()).OUTPUT(y, TensorType::ALL()).KILN_BUILT_IN(Type)

/// The inputs broadcast as in NumPy.
#define KILN_BINARY_OP(Type)        \
  REG_OP(Type)                      \
      .INPUT(x1, TensorType::ALL()) \
      .INPUT(x2, TensorType::ALL()) \
      .OUTPUT(y, TensorType::ALL()) \
      .KILN_BUILT_IN(Type)
