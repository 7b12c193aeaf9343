#include "ops/dim.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace kiln {
namespace {

/// What a polynomial cannot look into: a symbol, or a function of two dimensions.
struct Atom {
  DimOpcode opcode;
  SymbolId id = 0;
  std::string name;
  Dim a, b;
  /// Equal for equal atoms. It also orders them.
  std::string key;
};

struct AtomRef {
  std::shared_ptr<const Atom> atom;
  const Atom* operator->() const { return atom.get(); }
  bool operator==(const AtomRef& other) const { return atom->key == other->key; }
  auto operator<=>(const AtomRef& other) const { return atom->key <=> other->key; }
};

/// A sorted product. The empty one is 1.
using Monomial = std::vector<AtomRef>;
using Polynomial = std::map<Monomial, int64_t>;

// Far above any real model's formulas. It bounds the cost of one operation.
constexpr size_t kMaxKeyLength = 512;

int64_t FloorQuotient(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::string Signed(int64_t value) { return (value < 0 ? "" : "+") + std::to_string(value); }

bool Accumulate(Polynomial& sum, const Monomial& monomial, int64_t coefficient) {
  int64_t& total = sum[monomial];
  return !__builtin_add_overflow(total, coefficient, &total);
}

}  // namespace

/// An unknown has no terms.
struct Dim::Terms {
  Polynomial polynomial;
  std::string key;
};

class DimAlgebra {
 public:
  static Polynomial TermsOf(const Dim& dim) {
    return dim.is_constant() ? Polynomial{{{}, dim.constant_}} : dim.terms_->polynomial;
  }

  static std::string KeyOf(const Dim& dim) {
    return dim.is_constant() ? std::to_string(dim.constant_) : dim.terms_->key;
  }

  static Dim FromTerms(Polynomial polynomial) {
    std::erase_if(polynomial, [](const auto& term) { return term.second == 0; });
    if (polynomial.empty()) return 0;
    if (polynomial.rbegin()->first.empty()) return polynomial.begin()->second;
    std::string key;
    for (const auto& [monomial, coefficient] : polynomial) {
      key += Signed(coefficient);
      for (const AtomRef& atom : monomial) key += atom->key;
    }
    if (key.size() > kMaxKeyLength) return Dim::Unknown();
    Dim dim;
    dim.terms_ = std::make_shared<Dim::Terms>(Dim::Terms{std::move(polynomial), std::move(key)});
    return dim;
  }

  static Dim FromAtom(Atom atom) {
    return FromTerms({{{AtomRef{std::make_shared<Atom>(std::move(atom))}}, 1}});
  }

  static Dim Apply(DimOpcode opcode, const Dim& a, const Dim& b) {
    if (a.is_unknown() || b.is_unknown()) return Dim::Unknown();
    if (opcode != DimOpcode::kFloorDiv && KeyOf(b) < KeyOf(a)) return Apply(opcode, b, a);
    std::string key = fmt::format("f{}({},{})", static_cast<int>(opcode), KeyOf(a), KeyOf(b));
    return FromAtom({.opcode = opcode, .a = a, .b = b, .key = std::move(key)});
  }

  /// The atom that `dim` consists of, if it has this opcode.
  static const Atom* AsAtom(const Dim& dim, DimOpcode opcode) {
    if (dim.is_constant() || dim.terms_->polynomial.size() != 1) return nullptr;
    const auto& [monomial, coefficient] = *dim.terms_->polynomial.begin();
    const bool bare = coefficient == 1 && monomial.size() == 1 && monomial[0]->opcode == opcode;
    return bare ? monomial[0].atom.get() : nullptr;
  }

  /// floor((d q + r) / d) = q + floor(r / d), and floor((floor(x / c) + k) / d) is one division.
  static Dim DivideByConstant(const Dim& a, int64_t divisor) {
    Polynomial quotient;
    Polynomial rest;
    int64_t offset = 0;
    int64_t common = divisor;
    for (const auto& [monomial, coefficient] : TermsOf(a)) {
      if (monomial.empty()) {
        quotient[monomial] = FloorQuotient(coefficient, divisor);
        offset = coefficient % divisor + (coefficient % divisor < 0 ? divisor : 0);
      } else if (coefficient % divisor == 0) {
        quotient[monomial] = coefficient / divisor;
      } else {
        rest[monomial] = coefficient;
        common = std::gcd(common, coefficient % divisor);
      }
    }
    if (rest.empty()) return FromTerms(quotient);
    for (auto& term : rest) term.second /= common;
    offset /= common;
    divisor /= common;
    const Dim numerator = FromTerms(rest);
    const Atom* inner = AsAtom(numerator, DimOpcode::kFloorDiv);
    if (inner != nullptr && inner->b.value_or(0) > 0) {
      return FromTerms(quotient) + FloorDiv(inner->a + inner->b * offset, inner->b * divisor);
    }
    return FromTerms(quotient) + Apply(DimOpcode::kFloorDiv, numerator + offset, divisor);
  }

  /// Long division, for a divisor that goes into `a` with nothing left.
  static std::optional<Dim> DivideExactly(Dim a, const Dim& b) {
    const auto leading = [](const Dim& dim) {
      const Polynomial terms = TermsOf(dim);
      const auto degree = [](const auto& term) { return term.first.size(); };
      return *std::ranges::max_element(terms, {}, degree);
    };
    const auto [divisor, divisor_scale] = leading(b);
    Dim quotient;
    for (int round = 0; round < 32 && !a.is_unknown(); ++round) {
      if (a == 0) return quotient;
      const auto [monomial, scale] = leading(a);
      if (divisor_scale < 0 || scale % divisor_scale != 0) break;
      if (!std::includes(monomial.begin(), monomial.end(), divisor.begin(), divisor.end())) break;
      Monomial rest;
      std::set_difference(monomial.begin(), monomial.end(), divisor.begin(), divisor.end(),
                          std::back_inserter(rest));
      const Dim term = FromTerms({{rest, scale / divisor_scale}});
      quotient = quotient + term;
      a = a - term * b;
    }
    return std::nullopt;
  }

  /// Whether broadcasting `part` to `whole` is known to give `whole`, if it works at all. A slice
  /// that is cut short at the end of its tensor counts: min(n, limit) against n is n, or an error.
  static bool Absorbs(const Dim& whole, const Dim& part) {
    if (whole == part) return true;
    if (const Atom* both = AsAtom(whole, DimOpcode::kBroadcast)) {
      if (Absorbs(both->a, part) || Absorbs(both->b, part)) return true;
    }
    const Atom* least = AsAtom(part, DimOpcode::kMin);
    return least != nullptr && (Absorbs(whole, least->a) || Absorbs(whole, least->b));
  }
};

Dim Dim::Unknown() {
  static const auto kNoTerms = std::make_shared<const Terms>();
  Dim dim;
  dim.terms_ = kNoTerms;
  return dim;
}

Dim Dim::Symbol(SymbolId id, std::string name) {
  return DimAlgebra::FromAtom({.opcode = DimOpcode::kSymbol,
                               .id = id,
                               .name = std::move(name),
                               .key = fmt::format("s{}", id)});
}

bool Dim::is_unknown() const { return terms_ != nullptr && terms_->polynomial.empty(); }

int64_t Dim::value() const {
  KILN_CHECK(is_constant());
  return constant_;
}

std::optional<SymbolId> Dim::symbol() const {
  const Atom* atom = DimAlgebra::AsAtom(*this, DimOpcode::kSymbol);
  return atom != nullptr ? std::optional(atom->id) : std::nullopt;
}

std::string Dim::symbol_name() const {
  const Atom* atom = DimAlgebra::AsAtom(*this, DimOpcode::kSymbol);
  return atom != nullptr ? atom->name : std::string();
}

bool Dim::operator==(const Dim& other) const {
  if (is_constant() || other.is_constant()) {
    return is_constant() && other.is_constant() && constant_ == other.constant_;
  }
  return !is_unknown() && terms_->key == other.terms_->key;
}

bool Dim::IsNonNegative() const {
  if (is_constant()) return constant_ >= 0;
  const auto atom_is = [](const AtomRef& atom) {
    if (atom->opcode == DimOpcode::kSymbol || atom->opcode == DimOpcode::kBroadcast) return true;
    if (atom->opcode == DimOpcode::kMax) return atom->a.IsNonNegative() || atom->b.IsNonNegative();
    return atom->a.IsNonNegative() && atom->b.IsNonNegative();
  };
  return !is_unknown() && std::ranges::all_of(terms_->polynomial, [&](const auto& term) {
    return term.second > 0 && std::ranges::all_of(term.first, atom_is);
  });
}

bool Dim::DiffersFrom(const Dim& other) const {
  if (is_constant() && other.is_constant()) return constant_ != other.constant_;
  return (*this - other - 1).IsNonNegative() || (other - *this - 1).IsNonNegative();
}

std::vector<DimInstruction> Dim::ToPostfix() const {
  KILN_CHECK(!is_unknown());
  std::vector<DimInstruction> formula;
  for (const auto& [monomial, coefficient] : DimAlgebra::TermsOf(*this)) {
    const bool is_first = formula.empty();
    const bool scaled = coefficient != 1 || monomial.empty();
    if (scaled) formula.push_back({DimOpcode::kConstant, coefficient});
    for (const AtomRef& atom : monomial) {
      if (atom->opcode != DimOpcode::kSymbol) {
        std::ranges::copy(atom->a.ToPostfix(), std::back_inserter(formula));
        std::ranges::copy(atom->b.ToPostfix(), std::back_inserter(formula));
      }
      formula.push_back({atom->opcode, atom->id});
      if (scaled || &atom != monomial.data()) formula.push_back({DimOpcode::kMul});
    }
    if (!is_first) formula.push_back({DimOpcode::kAdd});
  }
  return formula;
}

Dim Dim::FromPostfix(const std::vector<DimInstruction>& formula,
                     const std::function<Dim(SymbolId)>& symbol_value) {
  using enum DimOpcode;
  std::vector<Dim> stack;
  for (const auto [opcode, operand] : formula) {
    if (opcode == kConstant || opcode == kSymbol) {
      stack.push_back(opcode == kConstant ? Dim(operand) : symbol_value(operand));
      continue;
    }
    if (stack.size() < 2) Fail("a formula for a length lacks an operand");
    const Dim b = stack.back();
    stack.pop_back();
    Dim& a = stack.back();
    if (opcode == kAdd) a = a + b;
    if (opcode == kMul) a = a * b;
    if (opcode == kFloorDiv) a = FloorDiv(a, b);
    if (opcode == kMin) a = Min(a, b);
    if (opcode == kMax) a = Max(a, b);
    if (opcode == kBroadcast) a = Broadcast(a, b);
  }
  if (stack.size() != 1) Fail("a formula for a length gives {} values", stack.size());
  return stack[0];
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    int64_t sum;
    return __builtin_add_overflow(a.value(), b.value(), &sum) ? Dim::Unknown() : sum;
  }
  if (a.is_unknown() || b.is_unknown()) return Dim::Unknown();
  Polynomial sum = DimAlgebra::TermsOf(a);
  for (const auto& [monomial, coefficient] : DimAlgebra::TermsOf(b)) {
    if (!Accumulate(sum, monomial, coefficient)) return Dim::Unknown();
  }
  return DimAlgebra::FromTerms(std::move(sum));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  int64_t scale;
  if (a.is_constant() && b.is_constant()) {
    return __builtin_mul_overflow(a.value(), b.value(), &scale) ? Dim::Unknown() : scale;
  }
  if (a.is_unknown() || b.is_unknown()) return Dim::Unknown();
  Polynomial product;
  for (const auto& [x, x_scale] : DimAlgebra::TermsOf(a)) {
    for (const auto& [y, y_scale] : DimAlgebra::TermsOf(b)) {
      Monomial monomial;
      std::merge(x.begin(), x.end(), y.begin(), y.end(), std::back_inserter(monomial));
      if (__builtin_mul_overflow(x_scale, y_scale, &scale)) return Dim::Unknown();
      if (!Accumulate(product, monomial, scale)) return Dim::Unknown();
    }
  }
  return DimAlgebra::FromTerms(std::move(product));
}

Dim FloorDiv(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown() || b == 0) return Dim::Unknown();
  if (b == -1) return a * -1;
  if (a.is_constant() && b.is_constant()) return FloorQuotient(a.value(), b.value());
  if (b.value_or(0) > 0) return DimAlgebra::DivideByConstant(a, b.value());
  if (const auto quotient = DimAlgebra::DivideExactly(a, b)) return *quotient;
  return DimAlgebra::Apply(DimOpcode::kFloorDiv, a, b);
}

Dim CeilDiv(const Dim& a, int64_t b) { return FloorDiv(a - 1, b) + 1; }

Dim Min(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.value(), b.value());
  if ((a - b).IsNonNegative()) return b;
  if ((b - a).IsNonNegative()) return a;
  return DimAlgebra::Apply(DimOpcode::kMin, a, b);
}

Dim Max(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.value(), b.value());
  if ((a - b).IsNonNegative()) return a;
  if ((b - a).IsNonNegative()) return b;
  return DimAlgebra::Apply(DimOpcode::kMax, a, b);
}

Dim Broadcast(const Dim& a, const Dim& b) {
  if (a == 1 || a == b) return b;
  if (b == 1) return a;
  if (a.is_constant()) return b.is_constant() ? Dim::Unknown() : a;
  if (b.is_constant()) return b;
  if (DimAlgebra::Absorbs(a, b)) return a;
  if (DimAlgebra::Absorbs(b, a)) return b;
  return DimAlgebra::Apply(DimOpcode::kBroadcast, a, b);
}

std::string ToString(const Dim& dim) {
  if (dim.is_constant()) return std::to_string(dim.value());
  if (dim.is_unknown()) return "?";
  const auto text_of = [](const AtomRef& atom) {
    if (atom->opcode == DimOpcode::kSymbol) return atom->name.empty() ? atom->key : atom->name;
    return fmt::format("{}({},{})", atom->opcode, atom->a, atom->b);
  };
  std::string text;
  std::string constant;
  for (const auto& [monomial, coefficient] : DimAlgebra::TermsOf(dim)) {
    std::string term = Signed(coefficient);
    for (const AtomRef& atom : monomial) term += "*" + text_of(atom);
    if (term.compare(1, 2, "1*") == 0) term.erase(1, 2);
    (monomial.empty() ? constant : text) += term;
  }
  return text.substr(text[0] == '+' ? 1 : 0) + constant;
}

}  // namespace kiln
