#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/compiler.h"
#include "lower/cpu_lowering.h"

namespace kiln {

struct InputShape {
  std::string name;
  /// -1 leaves a length to each run.
  Ints dims;
};

/// What a build is asked for, parsed and checked as far as that can be done without the model.
struct BuildOptions {
  std::vector<InputShape> input_shapes;
  /// Each "node:index" or a tensor's name.
  std::vector<std::string> out_nodes;
  LoweringOptions lowering;
  /// Passes and rules that are switched off, by name.
  std::set<std::string, std::less<>> disabled_rules;
  /// False writes the graph as it is resolved: the model that the reference engine runs.
  bool optimize = true;
  /// The options as they were given, which the file records.
  BuildOptionMap given;
};

struct OptionSpec {
  /// The flag without its dashes.
  std::string_view name;
  /// The form of the value, for the help text.
  std::string_view form;
  std::string_view help;
  void (*parse)(std::string_view value, BuildOptions& options);
};

/// The one table of options. Flags, help and the API's keys are made from it.
std::span<const OptionSpec> OptionTable();

/// An empty value means "not given". Throws an `Error` that names the option and the bad value.
BuildOptions ParseOptions(const BuildOptionMap& given);

}  // namespace kiln
