#pragma once

#include <map>
#include <string>

#include "kiln/error.h"
#include "kiln/runtime.h"

namespace kiln {

/// Build options by the name of their flag, as in `{{"input_shape", "x:1,3,224,224"}}`.
using BuildOptionMap = std::map<std::string, std::string>;

/// Compiles the model at `source` into the file `output`, which is replaced whole or not at all.
void Build(const std::string& source, const std::string& output,
           const BuildOptionMap& options = {});

/// Compiles the model at `source` into memory.
Model Compile(const std::string& source, const BuildOptionMap& options = {});

}  // namespace kiln
