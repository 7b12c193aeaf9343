#include <numbers>

#include "ops/elementwise.h"
#include "passes/arithmetic_match.h"
#include "passes/patterns.h"

namespace kiln {
namespace {

/// x, if `value` is `fn(x, 0)`. Otherwise null.
Value* ComparedWithZero(CompareFn fn, const Value* value) {
  const auto compare = Producer<Compare>(value);
  const bool matches = compare && compare->fn == fn && ConstantScalar(compare.input(1)) == 0.0;
  return matches ? compare.input(0) : nullptr;
}

bool IsHalfTurnFrom(const Value* angle, BinaryFn fn, const Value* value) {
  const auto turned = NumberOperand(fn, value);
  return turned && turned->x == angle && IsAbout(turned->number, std::numbers::pi);
}

/// x < 0 ? atan(y / x) +- pi : atan(y / x) -> the same, but 0 where x and y both are.
///
/// ONNX has no atan2, and this spelling of it divides 0 by 0 at the origin, where the function that
/// was exported gives 0. Audio models take the phase of silent bins, and get by elsewhere only as
/// long as rounding errors keep those from being exactly 0.
Outcome DefineAtan2AtOrigin(Rewriter& rewriter, Match<Where> root) {
  Value* angle = root.input(2);
  const auto slope = ArgumentsOf(BinaryFn::kDiv, ArgumentOf(UnaryFn::kAtan, angle));
  const auto left_half = Producer<Where>(root.input(1));
  if (!slope || !left_half) return kNoMatch;
  const auto [y, x] = *slope;
  if (ComparedWithZero(CompareFn::kLess, root.input(0)) != x ||
      ComparedWithZero(CompareFn::kGreater, left_half.input(0)) != y ||
      !IsHalfTurnFrom(angle, BinaryFn::kAdd, left_half.input(1)) ||
      !IsHalfTurnFrom(angle, BinaryFn::kSub, left_half.input(2))) {
    return kNoMatch;
  }
  Value* zero = rewriter.Scalar(angle->dtype(), 0);
  Value* at_origin = rewriter.Apply(BinaryFn::kAnd, rewriter.Apply(CompareFn::kEqual, x, zero),
                                    rewriter.Apply(CompareFn::kEqual, y, zero));
  return rewriter.Replace(
      root, Where{},
      {root.input(0), root.input(1), rewriter.Add(Where{}, {at_origin, zero, angle})});
}

}  // namespace

Rules AnglePatterns() { return {MakeRule<DefineAtan2AtOrigin>("atan2-at-origin")}; }

}  // namespace kiln
