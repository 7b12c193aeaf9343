#pragma once

#include <span>

#include "runtime/executor.h"

namespace kiln {

/// A tensor in `outputs` is filled in place, if it fits the result.
void RunIf(Executor& executor, const Plan& plan, const Step& step, std::span<const Datum> inputs,
           std::span<Datum> outputs);

void RunLoop(Executor& executor, const Plan& plan, const Step& step, std::span<const Datum> inputs,
             std::span<Datum> outputs);

}  // namespace kiln
