#include <gtest/gtest.h>

#include <set>

#include "reduce/pattern.h"
#include "reduce/shapes.h"

namespace kerneq::reduce {
namespace {

using term::Op;

/// The keys of cells that each hold one product of two elements of a tensor.
std::vector<exec::Alignment::Key> keys_of(std::initializer_list<std::array<std::int64_t, 3>> tensor_and_elements) {
  const std::vector<Tensor> tensors{{"x", Type::f32, {64}}, {"y", Type::f32, {64}}};
  exec::Template source(tensors);
  const std::array streams{source.add_stream(0, exec::Column::fixed), source.add_stream(1, exec::Column::fixed)};
  for (const auto& [tensor, first, second] : tensor_and_elements) {
    const term::StreamId stream = streams.at(tensor);
    source.cells.push_back(
        {source.store.make(Op::multiply, source.store.variable(stream, first), source.store.variable(stream, second))});
  }
  Names names;
  const Shapes shapes(source, names, Budget());
  std::vector<exec::Alignment::Key> keys;
  for (std::size_t i = 0; i < source.cells.size(); ++i) {
    exec::Alignment alignment(tensors.size());
    shapes.add_cell(alignment, i, std::nullopt);
    keys.push_back(alignment.key());
  }
  return keys;
}

TEST(Shapes, AreTheSameOnlyUnderAOneToOneRenamingWithinATensor) {
  const auto keys = keys_of({{0, 0, 1}, {0, 10, 11}, {0, 10, 10}, {1, 0, 1}});
  EXPECT_EQ(keys[0], keys[1]);
  EXPECT_NE(keys[0], keys[2]);
  EXPECT_NE(keys[0], keys[3]);
}

TEST(Names, AreEqualExactlyForEqualSequences) {
  Names shared;
  Names first(&shared);
  Names second(&shared);
  std::vector<std::int64_t> words(128, 7);
  const Name whole = first.of(words);
  EXPECT_EQ(second.of(words), whole);

  const Name half = first.of(std::span(words).first(64));
  EXPECT_NE(first.of(std::array{half, half}), whole);
  EXPECT_NE(first.of(std::span(words).first(127)), whole);
  words.back() = 8;
  EXPECT_NE(second.of(words), whole);
}

TEST(Names, OutlastAViewsMemoryOfThem) {
  Names shared;
  Names view(&shared);
  std::set<Name> seen{view.of({})};
  constexpr std::int64_t kCount = 200'000;  // enough for equal hashes
  for (std::int64_t i = 0; i < kCount; ++i) seen.insert(view.of(std::array{i, i * i}));
  for (std::int64_t i = 0; i < kCount; ++i) seen.insert(shared.of(std::array{i, i * i}));
  EXPECT_EQ(seen.size(), kCount + 1);
}

TEST(Alignment, TellsAlikeHalvesThatAreWiredDifferently) {
  const auto key = [](std::int64_t reference, std::int64_t candidate) {
    exec::Alignment alignment(1);
    alignment.add(0, reference);
    alignment.add(0, candidate);
    return alignment.key();
  };
  EXPECT_EQ(key(3, 3), key(40, 40));
  EXPECT_NE(key(3, 3), key(40, 39));
}

std::string pattern_of(std::initializer_list<std::pair<std::int64_t, std::int64_t>> ranges) {
  const Tensor out{"out", Type::f32, {3, 8}};
  Pattern pattern(out);
  for (const auto& [begin, end] : ranges) pattern.add(begin, end);
  return pattern.str();
}

TEST(Pattern, IsASliceWhereTheCellsFillOne) {
  EXPECT_EQ(pattern_of({{0, 24}}), "out[:, :]");
  EXPECT_EQ(pattern_of({{8, 16}}), "out[1, :]");
  EXPECT_EQ(pattern_of({{6, 8}, {14, 16}, {22, 24}}), "out[:, 6:]");
  EXPECT_EQ(pattern_of({{1, 2}, {3, 4}, {17, 18}, {19, 20}}), "out[::2, 1:4:2]");
}

TEST(Pattern, ListsCellsThatFillNoSlice) {
  EXPECT_EQ(pattern_of({{9, 10}}), "out[1, 1]");
  EXPECT_EQ(pattern_of({{0, 1}, {9, 10}}), "out[0, 0], out[1, 1]");
  EXPECT_EQ(pattern_of({{6, 11}}), "some of out[:2, :]: out[0, 6], out[0, 7], out[1, 0], out[1, 1], ...");
}

}  // namespace
}  // namespace kerneq::reduce
