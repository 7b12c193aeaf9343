#pragma once

#include <map>

#include "graph/ascend_string.h"
#include "graph/ge_error_codes.h"
#include "graph/graph.h"

namespace ge {

/// Caffe models are not read. These fail, and say how to convert one to ONNX.
graphStatus aclgrphParseCaffe(const char* model, const char* weights, Graph& graph);
graphStatus aclgrphParseCaffe(const char* model, const char* weights,
                              const std::map<AscendString, AscendString>& options, Graph& graph);

}  // namespace ge
