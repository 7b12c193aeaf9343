#pragma once

#include <memory>
#include <vector>

#include "base/files.h"
#include "kiln/runtime.h"
#include "runtime/schedule.h"

namespace kiln {

class Model::Impl {
 public:
  Impl(Bytes bytes, std::shared_ptr<const void> bytes_owner, const LoadOptions& options);

  /// The whole file.
  Bytes file;
  std::shared_ptr<const void> owner;
  Plan plan;
  /// One for each program.
  std::vector<Schedule> schedules;
  std::vector<PortInfo> inputs;
  std::vector<PortInfo> outputs;
};

}  // namespace kiln
