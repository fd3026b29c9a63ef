#include <map>
#include <random>
#include <set>

#include "decide/fingerprint/sets.h"
#include "fingerprint/terms.h"

namespace kerneq::decide {
namespace {

using ExtremaTest = Terms;

TEST(Sets, HaveOneIdIfAndOnlyIfTheyAreEqual) {
  std::mt19937 random(1);
  Sets sets;
  std::vector<std::pair<SetId, std::set<std::uint32_t>>> made;
  for (const std::uint32_t element : {0U, 1U, 2U, 3U, 6U, 7U, 8U, 64U, 65U, 1000U, 1U << 31U, ~0U}) {
    made.push_back({sets.singleton(element), {element}});
  }
  std::map<std::set<std::uint32_t>, SetId> ids;
  std::map<SetId, std::set<std::uint32_t>> contents;
  for (int trial = 0; trial < 5000; ++trial) {
    auto [id, elements] = made[random() % made.size()];
    const auto& other = made[random() % (trial % 2 == 0 ? made.size() : 12)];
    id = sets.unite(id, other.first);
    elements.insert(other.second.begin(), other.second.end());
    ASSERT_EQ(sets[id].size, elements.size());
    ASSERT_EQ(ids.try_emplace(elements, id).first->second, id);
    ASSERT_EQ(contents.try_emplace(id, elements).first->second, elements);
    made.emplace_back(id, elements);
  }
}

TEST_F(ExtremaTest, AButterflyAgreesWithAChainUnlessItMissesAnElement) {
  std::vector<TermId> threads;
  TermId chain = x;
  threads.reserve(32);
  for (int k = 0; k < 32; ++k) threads.push_back(max(at(k), at(k + 1)));
  for (int k = 1; k < 32; ++k) chain = max(chain, at(k));
  for (std::size_t mask = 16; mask > 0; mask /= 2) {
    const std::vector<TermId> before = threads;
    for (std::size_t k = 0; k < 32; ++k) threads[k] = max(before[k], before[k ^ mask]);
  }
  EXPECT_TRUE(differ(threads[5], chain));
  EXPECT_TRUE(agree(threads[5], max(chain, at(32))));
}

TEST_F(ExtremaTest, EqualValuesCountOnce) {
  EXPECT_TRUE(agree(max(max(x, y), disguised(x)), max(y, x)));
  EXPECT_TRUE(agree(exp(max(x, disguised(x))), exp(x)));
  const TermId inner = add(max(x, y), z);
  EXPECT_TRUE(agree(max(max(inner, at(3)), add(max(max(x, y), disguised(y)), z)), max(inner, at(3))));
}

TEST_F(ExtremaTest, MinAndAbsAreMaxWithSigns) {
  EXPECT_TRUE(agree(of(Op::min, of(Op::min, x, y), z), neg(max(neg(x), max(neg(z), neg(y))))));
  EXPECT_TRUE(agree(of(Op::abs, sub(x, y)), max(sub(y, x), sub(x, y))));
  EXPECT_TRUE(differ(of(Op::min, x, y), max(x, y)));
  EXPECT_TRUE(differ(of(Op::min, max(x, y), z), max(x, of(Op::min, y, z))));
  EXPECT_TRUE(differ(max(neg(max(x, y)), z), max(max(neg(x), neg(y)), z)));
}

TEST_F(ExtremaTest, AreNotLinearAndNeverPickAnOperand) {
  EXPECT_TRUE(differ(max(x, term::kZero), x));
  EXPECT_TRUE(differ(max(x, term::kZero), term::kZero));
  EXPECT_TRUE(differ(add(max(x, y), max(z, at(3))), add(max(x, z), max(y, at(3)))));
  EXPECT_TRUE(differ(max(add(x, y), z), max(x, add(y, z))));
}

TEST_F(ExtremaTest, AllPrefixesOfAChainCostLinearWork) {
  constexpr int kLength = 20000;
  TermId greatest = x;
  TermId product = x;
  for (int k = 1; k < kLength; ++k) product = mul(product, greatest = max(greatest, at(k)));
  EXPECT_LT(read(product, x, [](const Fingerprints& prints) { return prints.modular_multiplications(); }),
            2U * 16 * kLength);
}

}  // namespace
}  // namespace kerneq::decide
