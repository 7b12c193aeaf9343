#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kiln {

/// One field of an operator, in the form that is printed, compared and saved.
struct Attribute {
  enum class Kind : uint8_t { kInt, kFloat, kText, kInts, kFloats, kRecord, kList };

  std::string name;  ///< Empty for an item of a list.
  Kind kind = Kind::kRecord;
  /// The single kinds use the first element of these two.
  std::vector<int64_t> ints;
  std::vector<double> floats;
  std::string text;
  std::vector<Attribute> items;
};

/// As in "{axis=1, pads=[0,1]}". Different values give different texts.
std::string ToString(const Attribute& attribute);

}  // namespace kiln
