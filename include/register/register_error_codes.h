#pragma once

#include "ge/ge_api_error_codes.h"

namespace domi {

using ge::FAILED;
using ge::Status;
using ge::SUCCESS;
constexpr Status PARAM_INVALID = 50331649;

}  // namespace domi
