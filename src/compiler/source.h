#pragma once

#include <memory>
#include <string>

#include "ir/graph.h"
#include "ir/registry.h"

namespace kiln {

/// A model as a frontend gives it. A build never changes it.
struct Source {
  /// What errors call it: its path, if it has one.
  std::string label;
  std::shared_ptr<const Graph> graph;
  /// Of the file, if it has one.
  std::string hash;
};

/// Recognises the format by the content. Errors name the file.
Source LoadSource(const std::string& path);

/// The operators of all frontends.
Registry BuiltInOperators();

}  // namespace kiln
