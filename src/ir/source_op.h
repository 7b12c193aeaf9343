#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "ir/constant.h"

namespace kiln {

using SourceAttribute =
    std::variant<int64_t, float, std::string, Constant, std::vector<int64_t>, std::vector<float>,
                 std::vector<std::string>, std::vector<Constant>>;

/// An operator as a file or a user states it. It means what its registered expansion makes of it.
struct SourceOp {
  std::string domain;
  std::string type;
  int64_t version = 0;
  std::map<std::string, SourceAttribute, std::less<>> attributes;
  /// One for each of the node's subgraphs, such as "then_branch".
  std::vector<std::string> subgraph_names;
};

}  // namespace kiln
