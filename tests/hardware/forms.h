// Runs a form of an instruction on a GPU and in the interpreter of machine arithmetic, and compares the results.
//
// If KERNEQ_GPU_RESULTS names a folder, a machine with a GPU keeps its results there, and one without reads them.
#pragma once

#include <gtest/gtest.h>

#include "hardware/gpu.h"
#include "instructions/samples.h"
#include "rounding/enclosure.h"

namespace kerneq::testing {

inline constexpr unsigned kRows = 4096;
inline constexpr unsigned kCtaThreads = 128;

/// Skips the test where there is neither a GPU of compute capability 9.0 nor a folder of its results.
class Hardware : public ::testing::Test {
  void SetUp() override;
};

/// "a{,.b}{.c,.d}" gives a.c, a.d, a.b.c and a.b.d.
[[nodiscard]] std::vector<std::string> spellings(const std::string& pattern);
/// The values to try for a type of PTX, such as "s8" or "f16x2".
[[nodiscard]] Domain domain_of(std::string_view type);

struct Outcome {
  std::string name;
  std::vector<Column> in;
  Column gpu;
  Column machine;
};

/// Thread i has row i. The first rows have every pair of boundaries for the first two operands.
[[nodiscard]] Outcome run_on_both(const Snippet& snippet, const std::vector<Domain>& operands);

void expect_same_bits(const Outcome& outcome);

/// `model(row)` is what `kerneq bound` assumes of a result. Where the exact result is not finite, the interpreter must
/// have the GPU's.
void expect_within(const Outcome& outcome, Type format, const std::function<rounding::Enclosure(unsigned)>& model);

}  // namespace kerneq::testing
