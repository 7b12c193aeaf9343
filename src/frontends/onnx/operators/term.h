#pragma once

#include <concepts>
#include <limits>
#include <type_traits>
#include <vector>

#include "ir/builder.h"

namespace kiln::onnx {

/// As the end of a slice.
inline constexpr int64_t kToEnd = std::numeric_limits<int64_t>::max();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Extent;

/// A value together with the builder that works on it, so that expansions read as formulas. Lengths
/// are terms too: the builder folds what is known of them, and the rest is computed at bind time.
/// Only `rank`, and what says so, needs a rank that is known at build time.
class Term {
 public:
  /// An optional input that is left out.
  Term() = default;
  Term(Builder& builder, Value* value) : builder_(&builder), value_(value) {}

  operator Value*() const { return value_; }
  Value* operator->() const { return value_; }
  DType dtype() const { return value_->dtype(); }
  /// Throws `Error` if it is not known.
  int64_t rank() const;
  /// Counts a negative axis from the end. Needs the rank.
  int64_t Axis(int64_t axis) const;
  /// Throws `Error` if the rank is known to be another. `what` names the term.
  Term RequireRank(int64_t expected, std::string_view what) const;

  /// `operation(*this, others...)`.
  Term Then(const Operation& operation, const Values& others = {}) const;

  // Element by element. A number takes the term's element type.

  Term Constant(double number) const { return {*builder_, builder_->Scalar(dtype(), number)}; }
  Term Apply(UnaryFn fn, float alpha = 0, float beta = 0) const;
  Term Apply(BinaryFn fn, Term other) const;
  Term Apply(BinaryFn fn, double number) const { return Apply(fn, Constant(number)); }
  Term Is(CompareFn fn, Term other) const;
  Term Is(CompareFn fn, double number) const { return Is(fn, Constant(number)); }
  /// For a term of bools.
  Term Choose(Term if_true, Term if_false) const;
  /// Each of these passes on a term that is left out.
  Term To(DType to) const;
  /// At least f32, for formulas whose steps should not each round to a narrow type.
  Term Widened() const;

  // Lengths, as i64 vectors. Axes may be negative.

  Term Lengths() const;
  Term Lengths(int64_t begin, int64_t end) const { return Lengths().Slice(0, begin, end); }
  Term Length(int64_t axis) const { return Lengths().At(axis); }
  /// The product of `Lengths(begin, end)`.
  Term Count(int64_t begin = 0, int64_t end = kToEnd) const;
  /// Entry `i` of a vector, as a vector.
  Term At(int64_t i) const;
  /// A term with a single element, at rank 0.
  Term Scalar() const;
  /// For such a term of i64: the vector that counts from 0 up to it.
  Term CountUp() const;

  // Movement.

  Term Reshape(const std::vector<Extent>& shape) const;
  Term Expand(const std::vector<Extent>& shape) const;
  Term Flat() const;
  Term Unsqueeze(const Ints& axes) const;
  Term Squeeze(const Ints& axes) const;
  /// Appends that many axes of length 1.
  Term Trailed(int64_t count) const;
  Term Permute(const Ints& perm) const { return {*builder_, builder_->Permute(value_, perm)}; }
  /// Needs the rank.
  Term MoveAxis(int64_t from, int64_t to) const;
  Term Slice(int64_t axis, int64_t start, int64_t end, int64_t step = 1) const;
  Term Slice(int64_t axis, const Extent& start, const Extent& end) const;
  Term Gather(int64_t axis, Term indices) const;
  /// The slice at one position, without the axis.
  Term Pick(int64_t axis, int64_t position) const;
  Term Concat(int64_t axis, Term other) const;
  Term Pad(int64_t axis, const Extent& before, const Extent& after, double number = 0) const;

  Term Reduce(ReduceFn fn, const Ints& axes, bool keep_dims = true) const;
  Term MatMul(Term other) const;

  /// The extents as one i64 vector.
  Term Join(const std::vector<Extent>& extents) const;

 private:
  Builder* builder_ = nullptr;
  Value* value_ = nullptr;
};

/// A part of a shape: a number, or an i64 vector of lengths.
struct Extent {
  template <std::integral Number>
  Extent(Number length) : number(length) {}
  Extent(Term lengths) : term(lengths) {}

  int64_t number = 0;
  Term term;
};

/// The integers in [begin, end).
Ints Span(int64_t begin, int64_t end);

// These are templates so that they beat the arithmetic of the pointer that a term converts to.

template <typename T>
concept TermOrNumber = std::is_same_v<T, Term> || std::is_arithmetic_v<T>;

Term operator+(Term a, TermOrNumber auto b) { return a.Apply(BinaryFn::kAdd, b); }
Term operator-(Term a, TermOrNumber auto b) { return a.Apply(BinaryFn::kSub, b); }
Term operator*(Term a, TermOrNumber auto b) { return a.Apply(BinaryFn::kMul, b); }
Term operator/(Term a, TermOrNumber auto b) { return a.Apply(BinaryFn::kDiv, b); }

/// `a + b`, or `a` if `b` is left out.
inline Term PlusOptional(Term a, Term b) { return b ? a + b : a; }
/// `x * factor`, with no node for a factor of 1. Integers take the exact factor, then truncate.
Term Scaled(Term x, double factor);

}  // namespace kiln::onnx
