#pragma once

#include <string>

namespace kiln::cli {

/// Whether `path` is one of GraphEngine's files that is for looking at, and as a rule cannot run: a
/// dump, or an `.om` that was made for an Ascend chip.
bool IsOnlyForViewing(const std::string& path);

/// Prints the nodes of such a file as they stand in it.
void PrintGraphFile(const std::string& path, bool as_json);

}  // namespace kiln::cli
