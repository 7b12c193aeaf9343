#pragma once

#include "ir/registry.h"
#include "ir/source_op.h"
#include "ops/operation.h"

// Core operators as source operators, so that a graph can be dumped and viewed at any stage of a
// build, and such a dump compiled again.
namespace kiln::ascend {

/// Nested fields become attributes with dotted names, such as "window.pads" and "steps.0.fn".
SourceOp ToSourceOp(const Operation& operation);

/// The expansion of what `ToSourceOp` makes.
std::vector<Value*> ExpandCoreOperator(Expansion& expansion);

}  // namespace kiln::ascend
