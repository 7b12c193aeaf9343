#include "base/dtype.h"

#include <iterator>

#include "base/error.h"

namespace kiln {
namespace {

enum class Family { kOther, kFloat, kSigned, kUnsigned };

struct DTypeFacts {
  std::string_view name;
  int bits;
  Family family;
};

// In the order of the ONNX numbers.
constexpr DTypeFacts kFacts[] = {
    {"undefined", 0, Family::kOther},
    {"f32", 32, Family::kFloat},
    {"u8", 8, Family::kUnsigned},
    {"i8", 8, Family::kSigned},
    {"u16", 16, Family::kUnsigned},
    {"i16", 16, Family::kSigned},
    {"i32", 32, Family::kSigned},
    {"i64", 64, Family::kSigned},
    {"string", 8 * sizeof(std::string_view), Family::kOther},
    {"bool", 8, Family::kOther},
    {"f16", 16, Family::kFloat},
    {"f64", 64, Family::kFloat},
    {"u32", 32, Family::kUnsigned},
    {"u64", 64, Family::kUnsigned},
    {"complex64", 64, Family::kOther},
    {"complex128", 128, Family::kOther},
    {"bf16", 16, Family::kFloat},
    {"f8e4m3fn", 8, Family::kFloat},
    {"f8e4m3fnuz", 8, Family::kFloat},
    {"f8e5m2", 8, Family::kFloat},
    {"f8e5m2fnuz", 8, Family::kFloat},
    {"u4", 4, Family::kUnsigned},
    {"i4", 4, Family::kSigned},
    {"f4e2m1", 4, Family::kFloat},
    {"f8e8m0", 8, Family::kFloat},
    {"u2", 2, Family::kUnsigned},
    {"i2", 2, Family::kSigned},
};

const DTypeFacts& FactsOf(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return kFacts[index < std::size(kFacts) ? index : 0];
}

}  // namespace

DType DTypeFromNumber(int64_t number) {
  if (number < 1 || number >= std::ssize(kFacts)) {
    Fail("expected an element type numbered 1 to {}, found {}", std::size(kFacts) - 1, number);
  }
  return static_cast<DType>(number);
}

size_t SizeOf(DType dtype) { return (FactsOf(dtype).bits + 7) / 8; }
std::string_view NameOf(DType dtype) { return FactsOf(dtype).name; }
int BitsOf(DType dtype) { return FactsOf(dtype).bits; }
bool IsFloat(DType dtype) { return FactsOf(dtype).family == Family::kFloat; }
bool IsSignedInteger(DType dtype) { return FactsOf(dtype).family == Family::kSigned; }

bool IsInteger(DType dtype) {
  return IsSignedInteger(dtype) || FactsOf(dtype).family == Family::kUnsigned;
}

}  // namespace kiln
