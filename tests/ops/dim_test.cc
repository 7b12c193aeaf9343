#include "ops/dim.h"

#include <gtest/gtest.h>

#include <array>
#include <limits>
#include <random>

namespace kiln {
namespace {

const Dim kN = Dim::Symbol(0, "n");
const Dim kM = Dim::Symbol(1, "m");

TEST(Dim, EqualFormulasCompareEqual) {
  EXPECT_EQ((kN + kM) * 2 - kM, kM + kN + kN);
  EXPECT_EQ(kN - kN, 0);
  EXPECT_EQ(FloorDiv((kN + kM) * kN * 64, (kN + kM) * 8), kN * 8);
  EXPECT_EQ(CeilDiv(CeilDiv(kN, 2), 2), CeilDiv(kN, 4));
  EXPECT_NE(FloorDiv(kN, 2) * 2, kN);
  EXPECT_EQ(ToString(kN * kM * 3 - kM + 1), "3*n*m-m+1");
}

TEST(Dim, WhatCannotBeComputedIsUnknownAndEqualsNothing) {
  EXPECT_TRUE((Dim(std::numeric_limits<int64_t>::max()) + 1).is_unknown());
  EXPECT_TRUE(FloorDiv(kN, 0).is_unknown());
  EXPECT_TRUE(Broadcast(2, 3).is_unknown());
  EXPECT_NE(Dim::Unknown(), Dim::Unknown());
}

TEST(Dim, ClaimsOnlyWhatHoldsForEveryValue) {
  EXPECT_TRUE(kN.DiffersFrom(-1));
  EXPECT_FALSE(kN.DiffersFrom(0));
  EXPECT_FALSE((kN - 1).IsNonNegative());
  EXPECT_EQ(Min(kN, kN + kM), kN);
  EXPECT_NE(Broadcast(kN, kM), kN);
  EXPECT_EQ(Broadcast(Broadcast(kN, kM), kM), Broadcast(kM, kN));
}

TEST(Dim, SimplifyingKeepsTheValue) {
  std::mt19937 random(1);
  const auto pick = [&](int count) { return static_cast<int>(random() % count); };
  for (int round = 0; round < 3000; ++round) {
    const std::array<int64_t, 2> values = {pick(9), pick(9)};
    // Each formula stands beside its value.
    std::vector<std::array<Dim, 2>> pool = {{kN, values[0]}, {kM, values[1]}};
    for (int i = 0; i < 3; ++i) pool.emplace_back().fill(pick(11) - 3);
    for (int step = 0; step < 7; ++step) {
      Dim (*const functions[])(const Dim&, const Dim&) = {operator+, operator-, operator*,
                                                          FloorDiv,  Min,       Max};
      const auto function = functions[pick(6)];
      const auto a = pool[random() % pool.size()];
      const auto b = pool[random() % pool.size()];
      const Dim formula = function(a[0], b[0]);
      const Dim value = function(a[1], b[1]);
      if (formula.is_unknown() || value.is_unknown()) continue;
      ASSERT_EQ(Dim::FromPostfix(formula.ToPostfix(), [&](SymbolId id) { return values[id]; }),
                value)
          << ToString(formula) << " at " << values[0] << ", " << values[1];
      ASSERT_TRUE(!formula.IsNonNegative() || value.value() >= 0) << ToString(formula);
      pool.push_back({formula, value});
    }
  }
}

}  // namespace
}  // namespace kiln
