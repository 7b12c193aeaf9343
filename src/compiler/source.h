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

/// The operators of all frontends, and those that the plug-ins loaded so far give a kernel.
Registry BuiltInOperators();

/// What plug-ins of the GraphEngine API do to a model before a build sees it. That API registers
/// for the whole process, so it installs one of these as the first plug-in is loaded.
struct SourceExtension {
  /// Takes the place of `ImportOnnx`.
  std::shared_ptr<Graph> (*import_onnx)(const std::string& path);
  /// Gets a graph in GraphEngine's form that it may change, and gives the one to build.
  std::shared_ptr<Graph> (*transform)(std::shared_ptr<Graph> graph);
};
/// `extension` must last as long as the process.
void InstallSourceExtension(const SourceExtension* extension);

}  // namespace kiln
