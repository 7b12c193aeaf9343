#include "engines/cpu/bindings.h"

namespace kiln::cpu {

Bindings VectorBindings() { return {}; }

}  // namespace kiln::cpu
