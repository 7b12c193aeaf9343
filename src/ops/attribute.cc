#include "ops/attribute.h"

#include "base/error.h"
#include "base/text.h"
#include "ops/define.h"

namespace kiln {
namespace {

std::string ValueText(const Attribute& attribute) {
  using enum Attribute::Kind;
  const auto floats = [&] {
    std::vector<std::string> texts;
    for (const double value : attribute.floats) {
      const auto single = static_cast<float>(value);
      texts.push_back(single == value ? fmt::format("{}", single) : fmt::format("{}d", value));
    }
    return Join(texts, ",");
  };
  switch (attribute.kind) {
    case kInt:
      return Join(attribute.ints);
    case kFloat:
      return floats();
    case kText: {
      const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0; };
      return std::ranges::all_of(attribute.text, is_plain) ? attribute.text
                                                           : Quoted(attribute.text);
    }
    case kInts:
      return fmt::format("[{}]", Join(attribute.ints, ","));
    case kFloats:
      return fmt::format("[{}]", floats());
    case kRecord:
      return fmt::format("{{{}}}", Join(attribute.items));
    case kList:
      break;
  }
  return fmt::format("[{}]", Join(attribute.items));
}

}  // namespace

std::string ToString(const Attribute& attribute) {
  return attribute.name.empty() ? ValueText(attribute)
                                : attribute.name + "=" + ValueText(attribute);
}

namespace codec {

void Expect(const Attribute& attribute, Attribute::Kind kind) {
  const bool is_whole = (kind != Attribute::Kind::kInt || attribute.ints.size() == 1) &&
                        (kind != Attribute::Kind::kFloat || attribute.floats.size() == 1);
  if (attribute.kind != kind || !is_whole) Fail("the attribute {} is of the wrong kind", attribute);
}

void NameItems(Attribute& record, std::string_view names) {
  size_t index = 0;
  for (const std::string_view name : SplitList(names, ',')) record.items[index++].name = name;
}

std::vector<const Attribute*> FindItems(const Attribute& record, std::string_view names) {
  Expect(record, Attribute::Kind::kRecord);
  const auto fields = SplitList(names, ',');
  std::vector<const Attribute*> found(fields.size());
  for (const Attribute& item : record.items) {
    const auto field = std::ranges::find(fields, item.name);
    if (field == fields.end()) Fail("this version knows no attribute {}", Quoted(item.name));
    found[field - fields.begin()] = &item;
  }
  return found;
}

}  // namespace codec
}  // namespace kiln
