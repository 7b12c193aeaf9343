#pragma once

#include <span>
#include <vector>

#include "model/plan.h"

namespace kiln {

/// Checks what a caller passes to a run against the model's inputs and outputs.
class ArgumentCheck {
 public:
  explicit ArgumentCheck(const Plan& plan);

  /// Throws an `Error` that names the input or output. Otherwise it allocates nothing.
  void operator()(std::span<const Datum> inputs, std::span<const Datum> outputs) const;

 private:
  struct InputAxis {
    size_t input;
    size_t axis;
  };

  const PortInfo& InfoOf(size_t input) const;
  void CheckRanges(size_t input, const Datum& datum) const;
  void CheckGear(std::span<const Datum> inputs) const;
  void CheckTies(std::span<const Datum> inputs) const;
  void CheckBuffers(std::span<const Datum> inputs, std::span<const Datum> outputs) const;

  const Plan& plan_;
  /// Axes that the model gives one name. The compiler has relied on their being equal.
  std::vector<std::pair<InputAxis, InputAxis>> ties_;
};

}  // namespace kiln
