#pragma once

#include <memory>
#include <string>

#include "ir/graph.h"

namespace kiln::api {

/// The model in GraphEngine's form, with the operators that parser plug-ins have made of its nodes
/// but not yet expanded.
std::shared_ptr<Graph> ParseOnnxFile(const std::string& path);

}  // namespace kiln::api
