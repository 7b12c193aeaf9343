#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/tensor.h"

namespace kiln {

std::string ToString(DType dtype);
/// As in "[1,3,224,224]".
std::string ToString(const Shape& shape);
/// The type and shape, as in "f32[1,1000]".
std::string ToString(const Tensor& tensor);

/// The formatted `items` with `separator` between them.
template <typename Range>
std::string Join(const Range& items, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += fmt::format("{}{}", before, item);
    before = separator;
  }
  return text;
}

std::string_view Trim(std::string_view text);
/// The trimmed parts between separators. One trailing separator is allowed.
std::vector<std::string_view> SplitList(std::string_view text, char separator);
/// As in "97.5 MB".
std::string FormatBytes(uint64_t bytes);

template <typename T>
concept Printable = !std::is_arithmetic_v<T> && requires(const T& value) {
  { ToString(value) } -> std::same_as<std::string>;
};

}  // namespace kiln

/// Whatever has a `ToString` can be formatted.
template <kiln::Printable T>
struct fmt::formatter<T, char> : fmt::formatter<fmt::string_view, char> {
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view, char>::format(ToString(value), context);
  }
};
