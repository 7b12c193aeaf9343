#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "atc/flags.h"

namespace kiln::atc {

enum class Mode : uint8_t { kCompile = 0, kToJson = 1, kCheck = 3, kDumpToJson = 5, kSummary = 6 };
enum class Framework : uint8_t { kCaffe = 0, kGraphEngine = 1, kTensorFlow = 3, kOnnx = 5 };

/// What a command line asks for.
struct Request {
  Mode mode = Mode::kCompile;
  std::optional<Framework> framework;
  /// Those of `OwnFlags` that have a value.
  FlagValues flags;
  BuildOptions options;

  bool Has(const std::string& flag) const { return flags.contains(flag); }
  /// Empty if it is not given.
  std::string Value(const std::string& flag) const { return Has(flag) ? flags.at(flag) : ""; }
};

/// Checks all that can be checked without opening a file, and adds what is wrong to `problems`.
Request MakeRequest(const FlagValues& values, std::vector<std::string>& problems);

}  // namespace kiln::atc
