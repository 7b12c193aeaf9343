#pragma once

#include "compiler/options.h"
#include "ir/resolve.h"

namespace kiln {

/// The inputs and outputs of `source` as the options change them.
Signature SignatureFor(const Graph& source, const BuildOptions& options);

}  // namespace kiln
