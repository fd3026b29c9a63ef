#include <random>

#include "exec/launches.h"

namespace kerneq::testing {
namespace {

struct Convolution {
  int images = 0;
  int side = 0;
  int channels_last = 0;
  int copies_asynchronously = 0;
  int fault = 0;
};

class Slices : public Launches {
 protected:
  Slices() { source = "slices.cu"; }

  void declare(const Convolution& shape) {
    tensor("x", "in", std::int64_t{2} * shape.images * shape.side * shape.side);
    tensor("w", "in", 36);
    tensor("y", "out", std::int64_t{2} * shape.images * shape.side * shape.side);
  }
  /// The verdict, and the cells that differ.
  std::string finding(const Convolution& shape) {
    const int pixels = shape.images * shape.side * shape.side;
    const std::string common = fmt::format("x w y {} {} {}", pixels, shape.side, shape.channels_last);
    std::string found = verdict(
        fmt::format("by_pixel {} 24 {}", (pixels + 23) / 24, common),
        fmt::format("by_tile {} 32 {} {} {}", (pixels + 31) / 32, common, shape.copies_asynchronously, shape.fault));
    if (const auto* difference = std::get_if<Inequivalent>(&report.verdict))
      found += fmt::format(" in {} cells, {}", difference->cells.at(0).count, difference->cells.at(0).pattern);
    return found;
  }
};

TEST_F(Slices, CtasThatMeetThePaddingDifferentlyShareOneRun) {
  Convolution shape{.images = 12, .side = 13};
  declare(shape);
  options.loops = false;
  EXPECT_EQ(finding(shape), "equivalent");
  const std::uint64_t cells = report.stats.cells;
  EXPECT_GT(report.stats.ctas_run, 60);
  options.loops = options.eager = true;
  for (const int variant : {0, 1, 2, 3}) {
    shape.channels_last = variant % 2;
    shape.copies_asynchronously = variant / 2;
    EXPECT_EQ(finding(shape), "equivalent");
    EXPECT_EQ(report.stats.cells, cells);
    EXPECT_LT(report.stats.ctas_run, 16) << variant;
  }
}

class RandomSlices : public Slices, public ::testing::WithParamInterface<int> {};

TEST_P(RandomSlices, GiveWhatRunningEveryCtaGives) {
  constexpr std::array kVerdicts{"equivalent", "inequivalent", "inequivalent", "out-of-bounds", "race"};
  std::mt19937 random(GetParam());
  const auto between = [&](int least, int most) { return least + static_cast<int>(random() % (most - least + 1)); };
  const Convolution shape{between(4, 6), between(5, 11), between(0, 1), between(0, 1), GetParam() % 5};
  declare(shape);
  options.eager = true;
  const std::string found = finding(shape);
  EXPECT_THAT(found, ::testing::StartsWith(kVerdicts.at(shape.fault)));
  options.templates = options.classes = options.eager = false;
  EXPECT_EQ(found, finding(shape));
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomSlices, ::testing::Range(0, 20));

}  // namespace
}  // namespace kerneq::testing
