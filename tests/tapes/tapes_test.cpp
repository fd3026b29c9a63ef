// Classes that are tested on their templates' tapes, against the ladder on the same classes expanded.
#include "decide/tapes.h"

#include <gmock/gmock.h>

#include <deque>
#include <functional>
#include <numbers>
#include <random>

#include "decide/fingerprint/fingerprint.h"
#include "decide/prove/ranges.h"
#include "reduce/pairing.h"
#include "term/loops.h"
#include "term/sum.h"

namespace kerneq::decide {
namespace {

using exec::Column;
using term::Op;
using term::TermId;
using Terms = std::vector<TermId>;

enum : std::uint8_t { kQ, kK, kV };
/// Instance i has the shift i in the first column, and `rows * i` rows in the second.
constexpr Column kCount{1};
constexpr Column kRows{2};

/// Writes a template by hand.
struct Writer : exec::Template {
  Writer(std::span<const Tensor> tensors, std::int64_t count, std::int64_t elements) : Template(tensors) {
    instances = exec::Instances(3);
    for (std::int64_t i = 0; i < count; ++i) names.push_back(instances.append(i, std::array{i, i, i * elements}));
  }

  TermId input(std::size_t tensor, Column column = Column::fixed) {
    return store.variable(add_stream(tensor, column), 0);
  }
  TermId stepped(TermId variable, term::LoopId loop, std::int64_t step) {
    return store.variable(store.stepped(variable.stream(), {loop, step}), variable.offset());
  }
  TermId number(float value) { return store.literal(Type::f32, value); }
  TermId add(TermId a, TermId b) { return store.make(Op::add, a, b); }
  TermId times(TermId a, TermId b) { return store.make(Op::multiply, a, b); }
  TermId dot(TermId a, TermId b, std::int64_t count) {
    return store.sum(std::array{term::Run{a, b, 1, 1, static_cast<std::uint32_t>(count)}});
  }

  /// What `turn` leaves, which is given what it finds.
  Terms repeat(term::LoopId loop, const Terms& initial, const std::function<Terms(const Terms&)>& turn) {
    Terms carried;
    while (carried.size() < initial.size()) carried.push_back(store.carried(loop, slots++, true));
    const Terms next = turn(carried);
    std::vector<term::Recurrence> all;
    for (std::size_t i = 0; i < initial.size(); ++i) all.push_back({carried[i], initial[i], next[i]});
    Terms results;
    for (; results.size() < all.size(); std::rotate(all.begin(), all.begin() + 1, all.end()))
      results.push_back(term::after_loop(store, all));
    return results;
  }

  [[nodiscard]] exec::Span span(std::size_t instance, std::size_t cell) const {
    return {0, 1, this, nullptr, names[instance], cell};
  }

  std::vector<exec::Instance> names;
  std::uint32_t slots = 0;
};

class Tapes : public testing::Test, public reduce::Classes {
 protected:
  [[nodiscard]] std::size_t size() const override { return classes.size(); }
  [[nodiscard]] reduce::Batch load(std::span<const std::size_t> indices) const override {
    reduce::Batch batch{std::make_unique<term::Store>(tensors)};
    reduce::Instantiation instantiation(*batch.store);
    for (const std::size_t i : indices)
      batch.pairs.push_back(
          {instantiation.cell(0, classes[i].reference).value, instantiation.cell(0, classes[i].candidate).value});
    expanded += indices.size();
    return batch;
  }
  [[nodiscard]] std::vector<reduce::Family> families(std::span<const std::size_t> indices,
                                                     double least) const override {
    std::vector<const reduce::CellClass*> chosen;
    for (const std::size_t i : indices) chosen.push_back(&classes[i]);
    return reduce::families_of(chosen, least, budget);
  }

  Writer& write(std::int64_t instances, std::int64_t elements = 1) {
    return writers.emplace_back(tensors, instances, elements);
  }

  auto outcome(const Options& options = {.eager = true}) {
    for (Writer& writer : writers) writer.store.freeze();
    expanded = 0;
    notes = {};
    return compare(*this, options, budget, notes);
  }

  /// Row `tile + i` of causal attention in instance i, in three passes.
  Writer& naive_attention(float scale) {
    Writer& w = write(rows - tile, width);
    const TermId q = w.input(kQ, kRows).advanced(tile * width);
    const TermId k = w.input(kK);
    const auto score = [&](TermId key) { return w.times(w.dot(q, key, width), w.number(scale)); };
    const auto fold = [&](Op op, TermId first, const std::function<TermId(TermId, term::LoopId)>& term) {
      const term::LoopId loop = w.add_loop(0, {tile + 1, kCount});
      const TermId each = term(score(w.stepped(k, loop, width)), loop);
      return w.repeat(loop, {first}, [&](const Terms& found) { return Terms{w.store.make(op, found[0], each)}; })[0];
    };
    const TermId top = fold(Op::max, score(k), [](TermId s, term::LoopId /*loop*/) { return s; });
    const auto weight = [&](TermId s) { return w.store.make(Op::exp, w.store.make(Op::subtract, s, top)); };
    const TermId mass = fold(Op::add, term::kZero, [&](TermId s, term::LoopId /*loop*/) { return weight(s); });
    w.cells.push_back({fold(Op::add, term::kZero, [&](TermId s, term::LoopId loop) {
      return w.times(w.store.make(Op::divide, weight(s), mass), w.stepped(w.input(kV), loop, width));
    })});
    return w;
  }

  /// A tile of those rows in each instance, by an online softmax in base 2 that starts on the diagonal, and masks it
  /// with `mask`. The row `faulty` misses its own key.
  Writer& flash_attention(float scale, std::int64_t faulty, float mask) {
    Writer& w = write(rows / tile - 1, tile * width);
    const auto own = [&](std::size_t tensor) { return w.input(tensor, kRows).advanced(tile * width); };
    const Terms diagonal{own(kQ), own(kK), own(kV)};
    const term::LoopId loop = w.add_loop(0, {1, kCount});
    const TermId k = w.stepped(w.input(kK), loop, tile * width);
    const TermId v = w.stepped(w.input(kV), loop, tile * width);
    for (std::int64_t row = 0; row < tile; ++row) {
      // The top, the mass and the total.
      const auto update = [&](const Terms& old, TermId keys, TermId values, std::int64_t visible) {
        Terms scores;
        for (std::int64_t j = 0; j < (mask != 0 ? tile : visible); ++j) {
          scores.push_back(w.times(w.dot(keys.advanced(j * width), diagonal[kQ].advanced(row * width), width),
                                   w.number(scale * std::numbers::log2e_v<float>)));
          if (j >= visible) scores.back() = w.add(scores.back(), w.number(mask));
        }
        TermId top = old.empty() ? scores[0] : old[0];
        for (const TermId score : scores) top = w.store.make(Op::max, top, score);
        const auto weight = [&](TermId s) { return w.store.make(Op::exp2, w.store.make(Op::subtract, s, top)); };
        term::SumBuilder mass(w.store);
        term::SumBuilder total(w.store);
        if (!old.empty()) mass.add(old[1], weight(old[0]));
        if (!old.empty()) total.add(old[2], weight(old[0]));
        for (std::int64_t j = 0; j < std::ssize(scores); ++j) {
          mass.add(weight(scores[j]));
          total.add(weight(scores[j]), values.advanced(j * width));
        }
        return Terms{top, mass.finish(), total.finish()};
      };
      const Terms last = w.repeat(loop, update({}, diagonal[kK], diagonal[kV], row == faulty ? row : row + 1),
                                  [&](const Terms& found) { return update(found, k, v, tile); });
      w.cells.push_back({w.store.make(Op::divide, last[2], last[1])});
    }
    return w;
  }

  void pair_attention(std::int64_t faulty = -1, float mask = 0) {
    const Writer& naive = naive_attention(0.25F);
    const Writer& flash = flash_attention(0.25F, faulty, mask);
    for (std::int64_t row = 0; row < rows - tile; ++row)
      classes.push_back({0, naive.span(row, 0), flash.span(row / tile, row % tile)});
  }

  /// Two templates of one cell, and a class for each of their instances.
  void pair_cells(const std::function<TermId(Writer&)>& reference, const std::function<TermId(Writer&)>& candidate) {
    classes.clear();
    Writer& left = write(4);
    Writer& right = write(4);
    left.cells.push_back({reference(left)});
    right.cells.push_back({candidate(right)});
    for (std::size_t i = 0; i < 4; ++i) classes.push_back({0, left.span(i, 0), right.span(i, 0)});
  }

  std::vector<Tensor> tensors{{"q", Type::f32, {1 << 24}}, {"k", Type::f32, {1 << 24}}, {"v", Type::f32, {1 << 24}}};
  std::int64_t rows = 24;
  std::int64_t tile = 4;
  std::int64_t width = 8;
  Budget budget;
  std::deque<Writer> writers;
  std::vector<reduce::CellClass> classes;
  mutable std::atomic<std::size_t> expanded = 0;
  Notes notes;
};

TEST_F(Tapes, AttentionAndItsReadingsNeedNoRowExpanded) {
  pair_attention();
  const Proof proof = std::get<Proof>(outcome());
  EXPECT_EQ(proof.evidence, Evidence::identity_test);
  EXPECT_EQ(proof.readings.size(), 1U);
  EXPECT_EQ(expanded, 0U);
}

TEST_F(Tapes, AFiniteMaskIsReadAsTheLadderReadsIt) {
  pair_attention(-1, -1e6F);
  const Proof proof = std::get<Proof>(outcome());
  EXPECT_LE(expanded, 3U);
  EXPECT_EQ(proof.input_size, std::get<Proof>(outcome({.tapes = false})).input_size);
}

TEST_F(Tapes, TheRowsThatDifferAreThoseThatTheLadderFinds) {
  pair_attention(2);
  const auto differing = [&](const Options& options) {
    const Refuted refuted = std::get<Refuted>(outcome(options));
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < size(); ++i) {
      if (refuted.standings[i] != Standing::agrees) found.push_back(i);
    }
    EXPECT_EQ(refuted.index, found.at(0));
    return found;
  };
  EXPECT_THAT(differing({.eager = true}), testing::ElementsAre(2, 6, 10, 14, 18));
  EXPECT_LE(expanded, 2U);
  EXPECT_THAT(differing({.tapes = false}), testing::ElementsAre(2, 6, 10, 14, 18));
}

TEST_F(Tapes, EveryRowThatDiffersIsConfirmedThoughOneIsExpanded) {
  // With the first row wrong, no row before the witness shows that the right ones need a reading.
  for (const std::int64_t faulty : {0, 1}) {
    classes.clear();
    pair_attention(faulty + 1);
    classes.erase(classes.begin());
    std::vector<Standing> expected(size(), Standing::agrees);
    for (auto row = static_cast<std::size_t>(faulty); row < size(); row += tile) expected[row] = Standing::differs;
    EXPECT_EQ(std::get<Refuted>(outcome()).standings, expected);
    EXPECT_EQ(expanded, 1U);
    EXPECT_EQ(std::get<Refuted>(outcome({.tapes = false})).standings, expected);
  }
}

TEST_F(Tapes, SmallOrStrictChecksGoToTheLadder) {
  const auto twice = [](Writer& w) { return w.times(w.number(2), w.input(kQ, kRows)); };
  pair_cells(twice, twice);
  EXPECT_EQ(std::get<Proof>(outcome()).evidence, Evidence::identity_test);
  EXPECT_EQ(std::get<Proof>(outcome({})).evidence, Evidence::proof);
  EXPECT_EQ(std::get<Proof>(outcome({.strict = true, .eager = true})).evidence, Evidence::proof);
}

TEST_F(Tapes, DotProductsAreMultipliedOutWhereTheirNamesDiffer) {
  const auto in_parts = [](std::int64_t first, std::int64_t second) {
    return [=](Writer& w) {
      const TermId q = w.input(kQ, kRows);
      const TermId k = w.input(kK);
      return w.store.make(Op::exp, w.add(w.dot(q, k, first), w.dot(q.advanced(first), k.advanced(first), second)));
    };
  };
  pair_cells(in_parts(8, 16), in_parts(12, 12));
  EXPECT_TRUE(std::holds_alternative<Proof>(outcome()));
  EXPECT_EQ(expanded, 0U);
  pair_cells(in_parts(8, 16), in_parts(8, 15));
  EXPECT_TRUE(std::holds_alternative<Refuted>(outcome()));
}

TEST_F(Tapes, ADivisorThatMayBeZeroInALaterTurnIsNotCancelled) {
  const auto counting = [](bool divides) {
    return [=](Writer& w) {
      const term::LoopId loop = w.add_loop(0, {2, kCount});
      const TermId x = w.stepped(w.input(kQ), loop, 1);
      return w.repeat(loop, {term::kZero, term::kOne}, [&](const Terms& found) {
        return Terms{w.add(found[0], divides ? w.store.make(Op::divide, found[1], found[1]) : term::kOne), x};
      })[0];
    };
  };
  pair_cells(counting(false), counting(true));
  EXPECT_TRUE(std::holds_alternative<Refuted>(outcome()));
  tensors[kQ].lower = Bound{1};
  const Proof proof = std::get<Proof>(outcome());
  EXPECT_EQ(expanded, 0U);
  EXPECT_LE(proof.log2_error_bound.value(), -64);
}

TEST_F(Tapes, ALoopThatSquaresLosesTheErrorBound) {
  const auto squaring = [](Writer& w) {
    return w.repeat(w.add_loop(0, {40, kCount}), {w.input(kQ)},
                    [&](const Terms& found) { return Terms{w.times(found[0], found[0])}; })[0];
  };
  pair_cells(squaring, squaring);
  EXPECT_EQ(std::get<Proof>(outcome()).log2_error_bound, std::nullopt);
}

TEST_F(Tapes, ARunningMinimumIsTheSameInEitherDirection) {
  const auto least = [](bool backwards, std::int64_t turns) {
    return [=](Writer& w) {
      const TermId first = w.input(kQ, backwards ? kRows : Column::fixed).advanced(backwards ? 3 : 0);
      const term::LoopId loop = w.add_loop(0, {turns, kCount});
      const TermId x = w.stepped(first, loop, backwards ? -1 : 1).advanced(backwards ? -1 : 1);
      return w.repeat(loop, {first}, [&](const Terms& found) { return Terms{w.store.make(Op::min, found[0], x)}; })[0];
    };
  };
  pair_cells(least(false, 3), least(true, 3));
  EXPECT_TRUE(std::holds_alternative<Proof>(outcome()));
  EXPECT_EQ(expanded, 0U);
  pair_cells(least(false, 3), least(true, 2));
  EXPECT_TRUE(std::holds_alternative<Refuted>(outcome()));
}

/// Loops in and after one another, over variables that move with some of them.
class RandomCell {
 public:
  RandomCell(Writer& writer, std::uint32_t seed) : w_(writer), random_(seed), pool_{w_.number(3), variable()} {}

  TermId make(int steps) {
    for (int i = 0; i < steps; ++i) pool_.push_back(step());
    return w_.add(pool_.back(), any());
  }

 private:
  TermId any() { return pool_[pool_.size() - 1 - random_() % std::min<std::size_t>(pool_.size(), 5)]; }
  TermId variable() {
    const std::size_t tensor = random_() % 3;
    TermId made = w_.input(tensor, random_() % 2 == 0 ? kRows : Column::fixed);
    for (const term::LoopId loop : open_)
      made = random_() % 3 == 0 ? made : w_.stepped(made, loop, 1 + static_cast<int>(random_() % 9));
    return made.advanced(static_cast<int>(random_() % 1000));
  }
  TermId step() {
    constexpr std::array kOps{Op::add, Op::subtract, Op::multiply, Op::max, Op::min};
    const TermId a = any();
    const TermId x = variable();
    switch (random_() % 9) {
      case 0: return w_.add(a, w_.dot(x, variable(), 9));
      case 1: return w_.store.make(Op::exp, a);
      case 2: return w_.store.make(Op::divide, x, random_() % 8 == 0 ? a : w_.add(w_.times(a, a), term::kOne));
      case 3:
      case 4: return open_.size() < 2 ? loop() : x;
      default: {
        const Op op = kOps.at(random_() % kOps.size());
        return w_.store.make(op, a, random_() % 2 == 0 ? x : any());
      }
    }
  }
  TermId loop() {
    const Terms initial{any(), any()};
    const std::size_t outside = pool_.size();
    open_.push_back(
        w_.add_loop(open_.size(), {1 + static_cast<int>(random_() % 2), random_() % 2 == 0 ? kCount : Column::fixed}));
    const Terms last = w_.repeat(open_.back(), initial, [&](const Terms& found) {
      pool_.insert(pool_.end(), found.begin(), found.end());
      return Terms{make(2), w_.store.make(Op::max, found[1], w_.add(any(), variable()))};
    });
    open_.pop_back();
    pool_.resize(outside);
    pool_.push_back(last[1]);
    return last[0];
  }

  Writer& w_;
  std::mt19937 random_;
  std::vector<term::LoopId> open_;
  Terms pool_;
};

TEST_F(Tapes, RandomLoopsAgreeWithThemselvesUnrolledAndWithNothingElse) {
  std::array<int, 2> seen{};
  for (std::uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    classes.clear();
    Writer& rolled = write(3, 5);
    rolled.cells.push_back({RandomCell(rolled, seed).make(5)});
    rolled.store.freeze();
    // Cell i is instance i, with one turn too many in the first loop if i is 3.
    Writer& unrolled = write(1);
    for (std::size_t i = 0; i < 4; ++i) {
      const exec::Instance instance = rolled.names[i % 3];
      const auto origin = [&](term::StreamId stream) {
        return unrolled.input(rolled.store.tensor_index(stream))
            .advanced(rolled.instances.shift(instance, rolled.column(stream)));
      };
      const auto turns = [&](term::LoopId loop) {
        return rolled.turns(loop, instance) + (i == 3 && loop == term::LoopId{} ? 1 : 0);
      };
      unrolled.cells.push_back({term::Copier(rolled.store, unrolled.store, origin, turns).copy(rolled.cells[0].value)});
      classes.push_back({0, rolled.span(i % 3, 0), unrolled.span(0, i)});
    }
    const std::array<std::size_t, 4> all{0, 1, 2, 3};
    const TapeResults results = test_on_tapes(families(all, 0), {}, {4, 4, seed % 2 == 0}, {}, budget);
    const reduce::Batch batch = load(all);
    prove::Ranges ranges(*batch.store, budget);
    const prove::Interval invariant = prove::Ranges(rolled.store, budget).range(rolled.cells[0].value);
    for (const std::size_t i : all) {
      const Terms roots{batch.pairs[i].reference, batch.pairs[i].candidate};
      EXPECT_TRUE(ranges.range(roots[0]).is_within(invariant));
      if (!results.agreements[i]) continue;
      ++seen.at(results.agreements[i] == Agreement::agree ? 1 : 0);
      if (results.agreements[i] != Agreement::agree) continue;
      const term::Cone cone(*batch.store, roots);
      EXPECT_EQ(Fingerprints(*batch.store, cone, roots, {}, budget).compare(roots[0], roots[1]), Agreement::agree);
      EXPECT_FALSE(ranges.doubtful(roots[0]));
    }
  }
  EXPECT_GT(seen[0], 20);
  EXPECT_GT(seen[1], 150);
}

}  // namespace
}  // namespace kerneq::decide
