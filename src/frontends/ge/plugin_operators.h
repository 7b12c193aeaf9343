#pragma once

#include "ir/registry.h"

namespace kiln::ascend {

/// Adds an expansion for each kernel that a plug-in has given so far (kiln/plugin.h). It replaces
/// that of a built-in operator of the same name.
void RegisterPluginOperators(Registry& registry);

}  // namespace kiln::ascend
