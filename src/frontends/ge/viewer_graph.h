#pragma once

#include <string>

#include "ir/graph.h"

namespace kiln {

/// The first partition of an `.om`: a binary `ModelDef` that Netron can show. It has the shapes of
/// the weights but not their bytes, and is the same for equal graphs.
std::string SerializeForViewers(const Graph& core_graph);

}  // namespace kiln
