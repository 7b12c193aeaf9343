#pragma once

#include <string_view>
#include <tuple>

/// Lists the members of a struct, so that printing, comparing and saving derive from them. The
/// names are part of the file format. A member added later must default to the earlier meaning.
#define KILN_FIELDS(...)                                        \
  static constexpr std::string_view kFieldNames = #__VA_ARGS__; \
  auto Fields() { return std::tie(__VA_ARGS__); }               \
  auto Fields() const { return std::tie(__VA_ARGS__); }
