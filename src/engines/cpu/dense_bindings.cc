#include "engines/cpu/bindings.h"

namespace kiln::cpu {

Bindings DenseBindings() { return {}; }

}  // namespace kiln::cpu
