#include "passes/patterns.h"

namespace kiln {

Passes PatternPasses() { return {}; }

}  // namespace kiln
