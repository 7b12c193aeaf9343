#include "base/error.h"

namespace kiln {

void FailWith(fmt::string_view format, fmt::format_args args) {
  throw Error(fmt::vformat(format, args));
}

void FailInvariant(const char* condition, const char* file, int line) {
  const std::string_view path = file;
  throw std::logic_error(fmt::format("internal error: `{}` does not hold at {}:{}", condition,
                                     path.substr(path.rfind('/') + 1), line));
}

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f) {
      quoted += fmt::format("\\x{:02x}", byte);
    } else {
      if (c == '"' || c == '\\') quoted += '\\';
      quoted += c;
    }
  }
  return quoted + '"';
}

}  // namespace kiln
