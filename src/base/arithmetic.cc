#include "base/arithmetic.h"

#include "base/error.h"

namespace kiln {

int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum;
  if (__builtin_add_overflow(a, b, &sum)) Fail("the size {} + {} does not fit in 64 bits", a, b);
  return sum;
}

int64_t CheckedMul(int64_t a, int64_t b) {
  int64_t product;
  if (__builtin_mul_overflow(a, b, &product)) {
    Fail("the size {} x {} does not fit in 64 bits", a, b);
  }
  return product;
}

}  // namespace kiln
