#pragma once

#include <string>

#include "atc/request.h"

// The work that atc does. Each function throws `Error` if it fails.
namespace kiln::atc {

void RunMode(const Request& request);
void CompileSingleOperators(const Request& request);
void PrintDryRun(const Request& request);

/// Makes the folders that `path` lies in, and gives it back.
std::string WithFolders(const std::string& path);

}  // namespace kiln::atc
