#include "api/acl/status.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "kiln/error.h"

namespace kiln::acl {
namespace {

// Plain bytes, so that calls from the destructors of statics and thread-locals still have them.
thread_local char recent_error[2048];

int LeastLoggedLevel() {
  const char* level = std::getenv("ASCEND_GLOBAL_LOG_LEVEL");
  return level != nullptr ? std::atoi(level) : ACL_ERROR;
}

}  // namespace

Failure CurrentFailure(aclError error_code) {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure;
  } catch (const Error& error) {
    return {error_code, error.what()};
  } catch (const std::bad_alloc&) {
    return {ACL_ERROR_BAD_ALLOC, "out of memory"};
  } catch (const std::exception& error) {
    return {ACL_ERROR_INTERNAL_ERROR, error.what()};
  } catch (...) {
    return {ACL_ERROR_INTERNAL_ERROR, "an unknown exception"};
  }
}

aclError ReportCurrentFailure() noexcept {
  try {
    const Failure failure = CurrentFailure();
    std::snprintf(recent_error, sizeof(recent_error), "%s", failure.message.c_str());
    return failure.code;
  } catch (const std::bad_alloc&) {
    return ACL_ERROR_BAD_ALLOC;
  }
}

extern "C" {

const char* aclGetRecentErrMsg() { return recent_error[0] != '\0' ? recent_error : nullptr; }

void aclAppLog(aclLogLevel level, const char* function, const char* file, uint32_t line,
               const char* format, ...) {
  constexpr const char* kLevels[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
  if (format == nullptr || level < LeastLoggedLevel() || static_cast<unsigned>(level) > ACL_ERROR)
    return;
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof(text), format, arguments);
  va_end(arguments);
  std::fprintf(stderr, "[%s] %s:%u %s: %s\n", kLevels[level], file != nullptr ? file : "", line,
               function != nullptr ? function : "", text);
}

}  // extern "C"
}  // namespace kiln::acl
