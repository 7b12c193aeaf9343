#pragma once

#include <cstddef>

namespace kiln::acl {

/// Memory that the program gives back with `aclrtFree`.
void* AllocateForProgram(size_t bytes);

}  // namespace kiln::acl
