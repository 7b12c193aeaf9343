#pragma once

#include <string>
#include <string_view>

#include "base/format.h"
#include "kiln/error.h"

namespace kiln {

[[noreturn]] void FailWith(fmt::string_view format, fmt::format_args args);
[[noreturn]] void FailInvariant(const char* condition, const char* file, int line);

/// Reports bad input. Say what was expected and what was found; callers add the node and the file.
template <typename... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> format, Args&&... args) {
  FailWith(format, fmt::make_format_args(args...));
}

/// Runs `body`, and puts `describe()` in front of any `Error` that leaves it.
template <typename Describe, typename Body>
decltype(auto) WithContext(Describe&& describe, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    Fail("{}: {}", describe(), error.what());
  }
}

/// `text` in double quotes, with control characters escaped: users' names stay text.
std::string Quoted(std::string_view text);

}  // namespace kiln

/// States an invariant of our own code. Bad input must never reach one.
#define KILN_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::kiln::FailInvariant(#condition, __FILE__, __LINE__))
