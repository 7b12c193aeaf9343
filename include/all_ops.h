#pragma once

#include "op_proto/built-in/inc/all_ops.h"
