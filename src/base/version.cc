#include "kiln/version.h"

namespace kiln {

std::string_view Version() { return KILN_VERSION; }

}  // namespace kiln
