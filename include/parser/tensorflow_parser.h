#pragma once

#include <map>

#include "graph/ascend_string.h"
#include "graph/ge_error_codes.h"
#include "graph/graph.h"

namespace ge {

/// TensorFlow models are not read. These fail, and say how to convert one to ONNX.
graphStatus aclgrphParseTensorFlow(const char* path, Graph& graph);
graphStatus aclgrphParseTensorFlow(const char* path,
                                   const std::map<AscendString, AscendString>& options,
                                   Graph& graph);

}  // namespace ge
