#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The syntax of an AIPP file, which is protobuf's text format.
namespace kiln::aipp {

struct Field {
  enum class Kind : uint8_t { kWord, kInteger, kFloat, kString };

  int line = 0;
  std::string name;
  Kind kind = Kind::kWord;
  /// As it was written; for a string, its contents.
  std::string text;
  double number = 0;
};

struct TextBlock {
  int line = 0;
  std::vector<Field> fields;
};

/// The `aipp_op` blocks. Throws an `Error` that gives the line.
std::vector<TextBlock> ReadTextBlocks(std::string_view text);

}  // namespace kiln::aipp
