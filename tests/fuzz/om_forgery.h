#pragma once

#include <string>
#include <string_view>

#include "model/plan.h"

// Files whose checksums are right whatever they hold, so that the later checks are what is tested.
namespace kiln::fuzz {

/// The plan as an `.om`, unchecked, and without the padding that would take most mutations.
std::string ForgeOm(const Plan& plan);

/// Makes the size and the checksums of the front and the plan right, and loads the file.
Model LoadResealed(std::string_view file);

}  // namespace kiln::fuzz
