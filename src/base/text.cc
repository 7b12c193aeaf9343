#include "base/text.h"

namespace kiln {

std::string ToString(DType dtype) { return std::string(NameOf(dtype)); }

std::string ToString(const Shape& shape) { return fmt::format("[{}]", Join(shape, ",")); }

std::string ToString(const Tensor& tensor) {
  return fmt::format("{}{}", tensor.dtype(), tensor.shape());
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> SplitList(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (text = Trim(text); !text.empty();) {
    const size_t end = text.find(separator);
    parts.push_back(Trim(text.substr(0, end)));
    text = end == std::string_view::npos ? std::string_view() : text.substr(end + 1);
  }
  return parts;
}

std::string FormatBytes(uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size < 1e3) return fmt::format("{} B", bytes);
  if (size < 1e6) return fmt::format("{:.1f} kB", size / 1e3);
  if (size < 1e9) return fmt::format("{:.1f} MB", size / 1e6);
  return fmt::format("{:.2f} GB", size / 1e9);
}

}  // namespace kiln
