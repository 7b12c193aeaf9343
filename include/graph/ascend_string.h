#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace ge {

/// A copy of a text, or null. Null sorts before every text.
class AscendString {
 public:
  AscendString() = default;
  AscendString(const char* text);

  const char* GetString() const;

  bool operator==(const AscendString& other) const;
  bool operator<(const AscendString& other) const;
  bool operator!=(const AscendString& other) const { return !(*this == other); }
  bool operator>(const AscendString& other) const { return other < *this; }
  bool operator<=(const AscendString& other) const { return !(other < *this); }
  bool operator>=(const AscendString& other) const { return !(*this < other); }

 private:
  std::shared_ptr<const std::string> text_;
};

/// A parameter that takes text in any of its three forms. It lasts for the call and owns nothing.
class StringArg {
 public:
  StringArg(const char* text) : text_(text) {}
  StringArg(const std::string& text) : text_(text.c_str()) {}
  StringArg(const AscendString& text) : text_(text.GetString()) {}

  /// May be null.
  const char* c_str() const { return text_; }

 private:
  const char* text_;
};

}  // namespace ge

namespace std {

template <>
struct hash<ge::AscendString> {
  size_t operator()(const ge::AscendString& text) const {
    return text.GetString() == nullptr ? 0 : hash<string>()(text.GetString());
  }
};

}  // namespace std
