#include <cmath>

#include "frontends/ge/operators/call.h"
#include "ops/elements.h"
#include "ops/quantization.h"

namespace kiln::ascend {
namespace {

template <UnaryFn kFn>
Term UnaryMeaning(Call& c) {
  return c["x"].Apply(kFn);
}

template <BinaryFn kFn>
Term BinaryMeaning(Call& c) {
  const Term a = c["x1"];
  return a.Apply(kFn, c["x2"]);
}

template <CompareFn kFn>
Term CompareMeaning(Call& c) {
  const Term a = c["x1"];
  return a.Is(kFn, c["x2"]);
}

Term Squared(Term x) { return x * x; }

/// ONNX's operator of the same name, with its defaults.
Term AsInOnnx(Call& c) {
  return c.Wrap(c.expansion().Emit({"ai.onnx", std::string(c.type()), 18}, {c["x"]})[0]);
}

/// `scale * x + shift`.
Term ScaledAndShifted(Call& c) {
  const Term scaled = onnx::Scaled(c["x"], c.Float("scale"));
  return c.Float("shift") == 0 ? scaled : scaled + c.Float("shift");
}

double LogOfBase(const Call& c) {
  const float base = c.Float("base");
  if (base != -1 && !(base > 0)) Fail("the base must be positive, or -1 for e, but is {}", base);
  return base == -1 ? 1 : std::log(double{base});
}

Term FloorDivide(Call& c) {
  const Term a = c["x1"], b = c["x2"];
  return IsFloat(a.dtype()) ? (a / b).Apply(UnaryFn::kFloor) : FloorQuotient(a, b);
}

Term Combined(const std::vector<Term>& terms, BinaryFn fn) {
  if (terms.empty()) Fail("expected at least one input");
  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) result = result.Apply(fn, terms[i]);
  return result;
}

Term Eltwise(Call& c) {
  auto terms = c.Dynamic("x");
  const int64_t mode = c.Int("mode");
  if (mode < 0 || mode > 2) Fail("the mode must be 0, 1 or 2, but is {}", mode);
  const auto& weights = c.Attr<std::vector<float>>("coeff");
  if (mode == 1 && !weights.empty()) {
    if (weights.size() != terms.size()) {
      Fail("expected a coeff for each of {} inputs, found {}", terms.size(), weights.size());
    }
    for (size_t i = 0; i < terms.size(); ++i) terms[i] = onnx::Scaled(terms[i], weights[i]);
  }
  return Combined(terms, mode == 0 ? BinaryFn::kMul : mode == 1 ? BinaryFn::kAdd : BinaryFn::kMax);
}

Term Select(Call& c) {
  const Term condition = c["condition"], a = c["x1"];
  const bool picks_rows = condition->rank() == 1 && a.rank() > 1;
  return (picks_rows ? condition.Trailed(a.rank() - 1) : condition).Choose(a, c["x2"]);
}

Term PRelu(Call& c) {
  const Term x = c["x"], weight = c["weight"];
  if (weight.rank() == x.rank() || x.rank() == 0) return x.Apply(BinaryFn::kPRelu, weight);
  return x.Apply(BinaryFn::kPRelu, PerChannel(weight, x, ImageLayout(c, "x", "NCHW")));
}

Term FilledLike(Term x, double value) { return x.Constant(value).Expand({x.Lengths()}); }

Term Quantize(Call& c) {
  constexpr UnaryFn kRoundings[] = {UnaryFn::kRound, UnaryFn::kFloor,    UnaryFn::kCeil,
                                    UnaryFn::kCeil,  UnaryFn::kIdentity, UnaryFn::kIdentity};
  const size_t mode =
      c.Choice("round_mode", {"Round", "Floor", "Ceiling", "Ceil", "Truncate", "Trunc"});
  Term y = c["x"].Widened() * c.Float("scale");
  if (c.Bool("sqrt_mode")) y = y * c.Float("scale");
  y = y + c.Float("offset");
  if (kRoundings[mode] == UnaryFn::kRound) {
    return y.Then(kiln::Quantize{DType::kInt8}, {y.Constant(1)});
  }
  // The cast truncates.
  return y.Apply(kRoundings[mode]).Apply(UnaryFn::kClip, -128, 127).To(DType::kInt8);
}

/// The float32 whose bits are the lower half of each element.
Term UnpackedScale(Term packed) {
  if (packed->constant) {
    for (const uint64_t bits : ReadAs<uint64_t>(packed->constant->Load())) {
      if ((bits >> 32 & 0xFFFF) == 0) continue;
      Fail("deq_scale holds a shift or a weight offset ({:#x}), which is not supported", bits);
    }
  }
  const auto field = [&](int first, int bits) {
    return packed.Apply(BinaryFn::kShiftRight, first)
        .Apply(BinaryFn::kAnd, (1 << bits) - 1)
        .To(DType::kFloat64);
  };
  const Term exponent = field(23, 8);
  const Term significand = field(0, 23) + exponent.Apply(BinaryFn::kMin, 1) * (1 << 23);
  const Term unit =
      exponent.Constant(2).Apply(BinaryFn::kPow, exponent.Apply(BinaryFn::kMax, 1) - 150);
  return (significand * unit * (field(31, 1) * -2 + 1)).To(DType::kFloat32);
}

Term Dequantize(Call& c) {
  const Term x = c["x"].To(DType::kFloat32), stored = c["deq_scale"];
  Term scale =
      stored.dtype() == DType::kUint64 ? UnpackedScale(stored) : stored.To(DType::kFloat32);
  scale = x.rank() == 0
              ? scale.Scalar()
              : PerChannel(scale, x, x.rank() == 4 ? ImageLayout(c, "x", "NHWC") : "NHWC");
  const Term y = c.Bool("sqrt_mode") ? x * scale * scale : x * scale;
  return (c.Bool("relu_flag") ? y.Apply(UnaryFn::kRelu) : y).To(c.ElementType("dtype"));
}

Term AntiQuantize(Call& c) {
  const Term y = (c["x"].To(DType::kFloat32) + c.Float("offset")) * c.Float("scale");
  return (c.Bool("sqrt_mode") ? y * c.Float("scale") : y).To(c.ElementType("dtype"));
}

void AddActivations(Meanings& m) {
  m.Add("Relu", UnaryMeaning<UnaryFn::kRelu>);
  m.Add("Sigmoid", UnaryMeaning<UnaryFn::kSigmoid>);
  m.Add("Tanh", UnaryMeaning<UnaryFn::kTanh>);
  m.Add("Softplus", UnaryMeaning<UnaryFn::kSoftplus>);
  m.Add("Gelu", UnaryMeaning<UnaryFn::kGeluTanh>);
  m.Add("HardSwish", UnaryMeaning<UnaryFn::kHardSwish>);
  m.Add("Selu Softsign Mish", AsInOnnx);
  m.Add("PRelu", PRelu);
  m.Add("Relu6", [](Call& c) { return c["x"].Apply(UnaryFn::kClip, 0, 6); });
  m.Add("FastGelu", [](Call& c) { return c["x"].Apply(UnaryFn::kSilu, 1.702f); });
  m.Add("Elu", [](Call& c) { return c["x"].Apply(UnaryFn::kElu, c.Float("alpha")); });
  m.Add("LeakyRelu",
        [](Call& c) { return c["x"].Apply(UnaryFn::kLeakyRelu, c.Float("negative_slope")); });
  m.Add("HardSigmoid", [](Call& c) {
    return c["input_x"].Apply(UnaryFn::kHardSigmoid, c.Float("alpha"), c.Float("beta"));
  });
}

void AddUnaryArithmetic(Meanings& m) {
  m.Add("Abs", UnaryMeaning<UnaryFn::kAbs>);
  m.Add("Neg", UnaryMeaning<UnaryFn::kNeg>);
  m.Add("Sqrt", UnaryMeaning<UnaryFn::kSqrt>);
  m.Add("Reciprocal", UnaryMeaning<UnaryFn::kReciprocal>);
  m.Add("Erf", UnaryMeaning<UnaryFn::kErf>);
  m.Add("Floor", UnaryMeaning<UnaryFn::kFloor>);
  m.Add("Ceil", UnaryMeaning<UnaryFn::kCeil>);
  m.Add("Round", UnaryMeaning<UnaryFn::kRound>);
  m.Add("Sign", UnaryMeaning<UnaryFn::kSign>);
  m.Add("Sin", UnaryMeaning<UnaryFn::kSin>);
  m.Add("Cos", UnaryMeaning<UnaryFn::kCos>);
  m.Add("Square", [](Call& c) { return Squared(c["x"]); });
  m.Add("Rsqrt", [](Call& c) { return c["x"].Apply(UnaryFn::kSqrt).Apply(UnaryFn::kReciprocal); });
  m.Add("LogicalNot", [](Call& c) { return c["x"].To(DType::kBool).Apply(BinaryFn::kXor, 1); });
  m.Add("Exp", [](Call& c) {
    return onnx::Scaled(ScaledAndShifted(c), LogOfBase(c)).Apply(UnaryFn::kExp);
  });
  m.Add("Log", [](Call& c) {
    return onnx::Scaled(ScaledAndShifted(c).Apply(UnaryFn::kLog), 1 / LogOfBase(c));
  });
  m.Add("Power",
        [](Call& c) { return ScaledAndShifted(c).Apply(BinaryFn::kPow, c.Float("power")); });
  m.Add("Muls", [](Call& c) { return onnx::Scaled(c["x"], c.Float("value")); });
  m.Add("Cast", [](Call& c) { return c["x"].To(c.ElementType("dst_type")); });
  m.Add("ZerosLike", [](Call& c) { return FilledLike(c["x"], 0); });
  m.Add("OnesLike", [](Call& c) { return FilledLike(c["x"], 1); });
  m.Add("AscendQuant", Quantize);
  m.Add("AscendDequant", Dequantize);
  m.Add("AscendAntiQuant", AntiQuantize);
}

void AddBinaryArithmetic(Meanings& m) {
  m.Add("Add AddV2", BinaryMeaning<BinaryFn::kAdd>);
  m.Add("Sub", BinaryMeaning<BinaryFn::kSub>);
  m.Add("Mul", BinaryMeaning<BinaryFn::kMul>);
  m.Add("Div RealDiv", BinaryMeaning<BinaryFn::kDiv>);
  m.Add("FloorMod", BinaryMeaning<BinaryFn::kMod>);
  m.Add("Pow", BinaryMeaning<BinaryFn::kPow>);
  m.Add("Maximum", BinaryMeaning<BinaryFn::kMax>);
  m.Add("Minimum", BinaryMeaning<BinaryFn::kMin>);
  m.Add("LogicalAnd", BinaryMeaning<BinaryFn::kAnd>);
  m.Add("LogicalOr", BinaryMeaning<BinaryFn::kOr>);
  m.Add("Equal", CompareMeaning<CompareFn::kEqual>);
  m.Add("NotEqual", CompareMeaning<CompareFn::kNotEqual>);
  m.Add("Less", CompareMeaning<CompareFn::kLess>);
  m.Add("LessEqual", CompareMeaning<CompareFn::kLessOrEqual>);
  m.Add("Greater", CompareMeaning<CompareFn::kGreater>);
  m.Add("GreaterEqual", CompareMeaning<CompareFn::kGreaterOrEqual>);
  m.Add("FloorDiv", FloorDivide);
  m.Add("SquaredDifference", [](Call& c) { return Squared(BinaryMeaning<BinaryFn::kSub>(c)); });
  m.Add("AddN", [](Call& c) { return Combined(c.Dynamic("x"), BinaryFn::kAdd); });
  m.Add("Eltwise", Eltwise);
  m.Add("BiasAdd", [](Call& c) { return c["x"] + PerChannel(c["bias"], c["x"], DataFormat(c)); });
  m.Add("Select", Select);
  m.Add("SelectV2", [](Call& c) { return c["condition"].Choose(c["then"], c["else"]); });
  m.Add("ClipByValue", [](Call& c) {
    return c["x"]
        .Apply(BinaryFn::kMax, c["clip_value_min"])
        .Apply(BinaryFn::kMin, c["clip_value_max"]);
  });
}

}  // namespace

void AddElementwiseMeanings(Meanings& meanings) {
  AddActivations(meanings);
  AddUnaryArithmetic(meanings);
  AddBinaryArithmetic(meanings);
}

}  // namespace kiln::ascend
