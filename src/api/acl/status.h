#pragma once

#include <string>
#include <string_view>

#include "acl/acl_base.h"
#include "base/format.h"

// Exceptions inside, codes outside.
namespace kiln::acl {

struct Failure {
  aclError code;
  std::string message;
};

template <typename... Args>
[[noreturn]] void Refuse(aclError code, fmt::format_string<Args...> format, Args&&... args) {
  throw Failure{code, fmt::format(format, std::forward<Args>(args)...)};
}

/// The exception that is being handled. A `kiln::Error` gets `error_code`.
Failure CurrentFailure(aclError error_code = ACL_ERROR_GE_PARAM_INVALID);

/// Keeps that exception's text for `aclGetRecentErrMsg`, and gives its code.
aclError ReportCurrentFailure() noexcept;

/// The body of a call that gives a code.
template <typename Body>
aclError Guard(const Body& body) noexcept {
  try {
    body();
    return ACL_SUCCESS;
  } catch (...) {
    return ReportCurrentFailure();
  }
}

/// The body of a call that gives a value.
template <typename Result, typename Body>
Result GuardOr(Result on_failure, const Body& body) noexcept {
  Guard([&] { on_failure = body(); });
  return on_failure;
}

/// Runs `body`, and gives its errors this code.
template <typename Body>
auto WithCode(aclError code, const Body& body) {
  try {
    return body();
  } catch (...) {
    throw CurrentFailure(code);
  }
}

template <typename T>
T* NotNull(T* pointer, std::string_view what) {
  if (pointer == nullptr) Refuse(ACL_ERROR_INVALID_PARAM, "the pointer for {} is null", what);
  return pointer;
}

template <typename Items>
auto& ItemAt(Items& items, size_t index, std::string_view what) {
  if (index >= items.size()) {
    Refuse(ACL_ERROR_INVALID_PARAM, "there is no {} {}: there are {}", what, index, items.size());
  }
  return items[index];
}

}  // namespace kiln::acl
