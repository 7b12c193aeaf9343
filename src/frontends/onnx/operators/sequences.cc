#include "frontends/onnx/operators/families.h"
#include "frontends/onnx/source_form.h"
#include "ops/sequence.h"

namespace kiln::onnx {
namespace {

Results ExpandOptional(const Call& c) {
  const Ints type = c.IntList("type");
  if (c.optional(0)) return c.Forward(MakeOptional{});
  if (type.size() < kTypeFirstLength) Fail("expected an input or the attribute \"type\"");
  MakeOptional empty{DTypeFromNumber(type[kTypeDType]), type[kTypeIsSequence] != 0};
  if (type[kTypeHasRank] != 0) empty.shape.emplace(type.begin() + kTypeFirstLength, type.end());
  return c.Forward(empty);
}

Results ExpandOptionalHasElement(const Call& c) {
  const Term x = c.optional(0);
  return x && x->type.is_optional ? x.Then(OptionalHasValue{}) : c.Number(DType::kBool, x ? 1 : 0);
}

}  // namespace

void AddSequenceOperators(const Domain& onnx) {
  onnx.Add("ConcatFromSequence", 11, [](const Call& c) {
    return c.Forward(ConcatSequence{c.Int("axis"), c.Flag("new_axis")});
  });
  onnx.Add("Optional", 15, ExpandOptional);
  onnx.Add("OptionalGetElement", 15, [](const Call& c) {
    return c.in(0)->type.is_optional ? c.in(0).Then(OptionalValue{}) : c.in(0);
  });
  onnx.Add("OptionalHasElement", 15, ExpandOptionalHasElement);
  onnx.Add("SequenceAt", 11, SequenceAt{});
  onnx.Add("SequenceConstruct", 11,
           [](const Call& c) { return c.Forward(MakeSequence{c.in(0).dtype()}); });
  onnx.Add("SequenceEmpty", 11, [](const Call& c) {
    return c.Forward(MakeSequence{c.ElementType("dtype", DType::kFloat32)});
  });
  onnx.Add("SequenceErase", 11, SequenceErase{});
  onnx.Add("SequenceInsert", 11, SequenceInsert{});
  onnx.Add("SequenceLength", 11, SequenceLength{});
  onnx.Add("SplitToSequence", 11, [](const Call& c) {
    return c.Forward(SplitToSequence{c.Int("axis", 0), c.Flag("keepdims", true)});
  });
}

}  // namespace kiln::onnx
