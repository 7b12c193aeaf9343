#pragma once

#include <algorithm>
#include <optional>
#include <tuple>
#include <type_traits>
#include <vector>

#include "ops/families.h"
#include "ops/operation.h"

// Derives an `OpInfo` from an operator struct. Only the families' own source files include this.
namespace kiln {
namespace codec {

// A field may be a number, a bool, a `DType`, a `KILN_ENUM`, a string, a struct with `KILN_FIELDS`,
// or a vector or optional of any of these.

void Expect(const Attribute& attribute, Attribute::Kind kind);
void NameItems(Attribute& record, std::string_view names);
/// For each of `names` its item, or null.
std::vector<const Attribute*> FindItems(const Attribute& record, std::string_view names);

template <typename T>
concept Record = requires { T::kFieldNames; };
template <typename T>
concept Optional = std::is_same_v<T, std::optional<typename T::value_type>>;

template <typename T>
Attribute Encode(const T& value) {
  using enum Attribute::Kind;
  Attribute attribute;
  if constexpr (NamedEnum<T>) {
    attribute = {.kind = kText, .text = ToString(value)};
  } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, DType>) {
    attribute = {.kind = kInt, .ints = {static_cast<int64_t>(value)}};
  } else if constexpr (std::is_floating_point_v<T>) {
    attribute = {.kind = kFloat, .floats = {value}};
  } else if constexpr (std::is_same_v<T, std::string>) {
    attribute = {.kind = kText, .text = value};
  } else if constexpr (std::is_same_v<T, Ints>) {
    attribute = {.kind = kInts, .ints = value};
  } else if constexpr (std::is_same_v<T, std::vector<float>>) {
    attribute = {.kind = kFloats, .floats = {value.begin(), value.end()}};
  } else if constexpr (Record<T>) {
    std::apply([&](const auto&... field) { (attribute.items.push_back(Encode(field)), ...); },
               value.Fields());
    NameItems(attribute, T::kFieldNames);
  } else if constexpr (Optional<T>) {
    attribute.kind = kList;
    if (value) attribute.items.push_back(Encode(*value));
  } else if constexpr (!std::is_empty_v<T>) {
    attribute.kind = kList;
    for (const auto& item : value) attribute.items.push_back(Encode(item));
  }
  return attribute;
}

template <typename T>
void Decode(const Attribute& attribute, T& value) {
  using enum Attribute::Kind;
  if constexpr (NamedEnum<T>) {
    Expect(attribute, kText);
    value = ParseEnum<T>(attribute.text);
  } else if constexpr (std::is_same_v<T, DType>) {
    Expect(attribute, kInt);
    value = attribute.ints[0] == 0 ? DType::kUndefined : DTypeFromNumber(attribute.ints[0]);
  } else if constexpr (std::is_integral_v<T>) {
    Expect(attribute, kInt);
    value = static_cast<T>(attribute.ints[0]);
  } else if constexpr (std::is_floating_point_v<T>) {
    Expect(attribute, kFloat);
    value = static_cast<T>(attribute.floats[0]);
  } else if constexpr (std::is_same_v<T, std::string>) {
    Expect(attribute, kText);
    value = attribute.text;
  } else if constexpr (std::is_same_v<T, Ints>) {
    Expect(attribute, kInts);
    value = attribute.ints;
  } else if constexpr (std::is_same_v<T, std::vector<float>>) {
    Expect(attribute, kFloats);
    value.assign(attribute.floats.begin(), attribute.floats.end());
  } else if constexpr (Record<T>) {
    const auto items = FindItems(attribute, T::kFieldNames);
    auto item = items.begin();
    std::apply([&](auto&... field) { ((*item ? Decode(**item, field) : void(), ++item), ...); },
               value.Fields());
  } else if constexpr (Optional<T>) {
    Expect(attribute, kList);
    value.reset();
    if (!attribute.items.empty()) Decode(attribute.items[0], value.emplace());
  } else if constexpr (std::is_empty_v<T>) {
    FindItems(attribute, "");
  } else {
    Expect(attribute, kList);
    value.clear();
    for (const Attribute& item : attribute.items) Decode(item, value.emplace_back());
  }
}

}  // namespace codec

namespace rule {

/// Whether all inputs have a rank. Throws `Error` if one is no tensor.
bool AllRanked(const Operands& inputs);
Types Unranked(DType dtype);
Types Unranked(const std::vector<DType>& dtypes);
void SetDims(Types& results, Dims dims);
void SetDims(Types& results, std::optional<Dims> dims);
void SetDims(Types& results, std::vector<Dims> dims);

template <Operator Op>
Types Infer(const Op& op, const Operands& inputs) {
  if constexpr (std::is_same_v<decltype(op.Infer(inputs)), Types>) {
    return op.Infer(inputs);
  } else {
    const bool all_ranked = AllRanked(inputs);
    Types results;
    if constexpr (requires { op.ResultDType(inputs); }) {
      results = Unranked(op.ResultDType(inputs));
    } else {
      results = Unranked(inputs.dtype(0));
    }
    if (all_ranked) SetDims(results, op.Infer(inputs));
    return results;
  }
}

}  // namespace rule

template <Operator Op>
OpInfo DefineOne() {
  OpInfo info{.type = Op::kType};
  if constexpr (requires { Op::kTraits; }) info.traits = Op::kTraits;
  info.infer = [](const void* op, const Operands& inputs) {
    return rule::Infer(*static_cast<const Op*>(op), inputs);
  };
  if constexpr (requires { &Op::Evaluate; }) {
    info.evaluate = [](const void* op, const Evaluation& evaluation) {
      static_cast<const Op*>(op)->Evaluate(evaluation);
    };
  }
  info.encode = [](const void* op) { return codec::Encode(*static_cast<const Op*>(op)); };
  info.decode = [](const Attribute& attributes) -> std::shared_ptr<const void> {
    Op op;
    codec::Decode(attributes, op);
    return std::make_shared<const Op>(std::move(op));
  };
  return info;
}

/// The body of a family's function in families.h.
template <Operator... Ops>
OpFamily Define() {
  return {DefineOne<Ops>()...};
}

}  // namespace kiln
