#include "ops/operands.h"

#include "ops/elements.h"

namespace kiln {

const Type& Operands::type(size_t i) const {
  if (!has(i)) Fail("input {} is required, but missing", i);
  return *operands_[i].type;
}

const Tensor* Operands::contents(size_t i) const {
  return has(i) ? operands_[i].contents : nullptr;
}

std::optional<Dims> Operands::elements(size_t i) const {
  RequireInteger(i);
  if (const Tensor* tensor = contents(i)) {
    const Ints values = ReadAs<int64_t>(*tensor);
    return Dims(values.begin(), values.end());
  }
  if (operands_[i].elements != nullptr) return *operands_[i].elements;
  constexpr int64_t kMostUnknowns = 4096;
  const int64_t count = type(i).has_rank ? Product(dims(i)).value_or(-1) : -1;
  if (count < 0 || count > kMostUnknowns) return std::nullopt;
  return Dims(count, Dim::Unknown());
}

std::optional<Ints> Operands::ints(size_t i) const {
  const auto known = elements(i);
  return known ? ConstantDims(*known) : std::nullopt;
}

void Operands::RequireFloat(size_t i) const {
  if (!IsFloat(dtype(i))) Fail("input {} must hold floats, but is {}", i, type(i));
}

void Operands::RequireNumber(size_t i) const {
  if (!IsFloat(dtype(i)) && !IsInteger(dtype(i))) {
    Fail("input {} must hold numbers, but is {}", i, type(i));
  }
}

void Operands::RequireInteger(size_t i) const {
  if (!IsInteger(dtype(i))) Fail("input {} must hold integers, but is {}", i, type(i));
}

void Operands::RequireDType(size_t i, DType expected) const {
  if (dtype(i) != expected) Fail("input {} must be of {}, but is {}", i, expected, type(i));
}

void Operands::RequireRank(size_t i, size_t expected) const {
  if (type(i).has_rank && rank(i) != expected) {
    Fail("input {} must have rank {}, but is {}", i, expected, type(i));
  }
}

const Datum& Evaluation::datum(size_t i) const {
  if (i >= inputs_.size()) Fail("input {} is required, but missing", i);
  return inputs_[i];
}

}  // namespace kiln
