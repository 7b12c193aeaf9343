#pragma once

#include <cstdint>

#include "ge/ge_error_codes.h"

namespace ge {

using Status = uint32_t;

constexpr Status SUCCESS = 0;
constexpr Status FAILED = 0xFFFFFFFF;
constexpr Status MEMALLOC_FAILED = 1343225856;
constexpr Status PARAM_INVALID = 1343225857;
constexpr Status INTERNAL_ERROR = 1343225860;
constexpr Status NOT_CHANGED = 1343242304;

}  // namespace ge
