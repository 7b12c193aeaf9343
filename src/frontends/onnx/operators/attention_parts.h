#pragma once

#include <optional>

#include "frontends/onnx/operators/call.h"

// The steps that the attention operators share. They spell attention out in core operators, in the
// form that the compiler fuses. Heads are laid out as [batch, head, position, depth].
namespace kiln::onnx {

/// From [batch, position, heads * depth].
Term SplitHeads(Term x, int64_t heads);
/// The inverse of `SplitHeads`.
Term MergeHeads(Term x);
/// `x` behind `past`, which may be left out.
Term AppendToPast(Term past, Term x);

/// The attribute "scale". Absent or 0, it is left to `Scores`.
std::optional<float> ReadScale(const Call& c);
/// `x * scale`, or with no scale `x / sqrt(depth)`, where `depth` is a length.
Term ScaledByDepth(Term x, std::optional<float> scale, Term depth);
/// `q k^T`, scaled. Each head of k serves a run of q's heads.
Term Scores(Term q, Term k, std::optional<float> scale);
/// `cap tanh(scores / cap)`, or the scores for a cap of 0.
Term SoftCapped(Term scores, float cap);
/// `weights v`, with v's heads shared as k's are.
Term WeighValues(Term weights, Term v);

/// The sum of what is added to the scores.
class ScoreBias {
 public:
  explicit ScoreBias(Term scores) : scores_(scores) {}

  /// `bias` may be left out.
  void Add(Term bias);
  /// Adds `penalty` where `allowed` is false.
  void Allow(Term allowed, double penalty = -kInfinity);
  /// Hides from query i the keys after `past + i`.
  void AllowOnlyEarlier(Term past);
  /// The number of each key.
  Term Keys() const { return scores_.Length(-1).CountUp(); }

  Term BiasedScores() const { return PlusOptional(scores_, sum_); }

 private:
  Term scores_;
  Term sum_;
};

/// Rotary position embedding. `cosines` and `sines` broadcast against x's leading axes, and have an
/// entry for each pair of depths that turns; the other depths stay. A pair is two neighbours if
/// `interleaved`, and else one from each half.
Term Rotate(Term x, Term cosines, Term sines, bool interleaved);

}  // namespace kiln::onnx
