#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <span>

namespace kiln::fuzz {

/// Random choices that favour the numbers at which code goes wrong.
class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  int64_t Below(size_t count) { return static_cast<int64_t>(random_() % count); }
  bool OneIn(size_t count) { return Below(count) == 0; }
  double Fraction() { return static_cast<double>(Below(2001) - 1000) / 1000; }
  /// `items` must not be empty.
  template <typename Items>
  auto& Pick(Items&& items) {
    return items[Below(std::size(items))];
  }

  /// A small number, a neighbour of `old`, or one at the edge of a type's range.
  int64_t Integer(int64_t old) {
    if (OneIn(2)) return Below(10) - 2;
    const uint64_t base = OneIn(2) ? old : uint64_t{1} << Pick(kEdges);
    const uint64_t near = base + Below(3) - 1;
    return static_cast<int64_t>(OneIn(5) ? -near : near);
  }

  double Real() { return OneIn(2) ? 4 * Fraction() : (OneIn(3) ? -1 : 1) * Pick(kReals); }

  /// Changes one element of raw data, whose type is not known.
  void ChangeElement(std::span<char> bytes) {
    const size_t width = bytes.size() % 8 == 0 && OneIn(2) ? 8 : bytes.size() % 4 == 0 ? 4 : 1;
    if (bytes.size() < width) return;
    char* element = &bytes[Below(bytes.size() / width) * width];
    int64_t integer = 0;
    std::memcpy(&integer, element, width);
    integer = Integer(integer);
    const auto real = static_cast<float>(Real());
    std::memcpy(element, width == 4 && OneIn(2) ? static_cast<const void*>(&real) : &integer,
                width);
  }

 private:
  static constexpr int kEdges[] = {4, 5, 6, 8, 12, 16, 24, 30, 31, 32, 40, 62, 63};
  static constexpr double kReals[] = {0,
                                      0.5,
                                      1,
                                      2,
                                      1e-30,
                                      1e-4,
                                      1e4,
                                      3e9,
                                      1e19,
                                      3e38,
                                      std::numeric_limits<double>::infinity(),
                                      std::numeric_limits<double>::quiet_NaN()};

  std::mt19937_64 random_;
};

}  // namespace kiln::fuzz
