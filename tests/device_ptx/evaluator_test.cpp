// The GPU's evaluator against the CPU's: on `HostGpu` anywhere, and on CUDA where there is a GPU.
#include <gmock/gmock.h>

#include <cstdlib>
#include <iostream>

#include "base/apart.h"
#include "device_ptx/host_gpu.h"
#include "eval/backend.h"
#include "eval/cpu.h"
#include "eval/fallback.h"
#include "eval/primes.h"
#include "eval/random_program.h"
#include "eval/triangle.h"
#include "eval/work.h"
#include "generated/trial.h"

namespace kerneq::eval {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr std::uint32_t kHead = 9;

struct Job {
  Tape tape;
  Instances instances;
};

Job triangle(std::int64_t rows) { return {triangle_tape(kHead, Budget()), triangle_rows(rows, kHead, 3)}; }

Buffers buffers_for(const Job& job) {
  BufferPlan plan;
  plan.add(job.tape, job.instances);
  return plan.buffers(1U << 20U);
}

/// Runs the jobs and then the first again, and puts all kinds of answer end to end.
std::vector<std::uint32_t> answers(Evaluator& evaluator, const std::vector<Job>& jobs) {
  std::vector<std::uint32_t> all;
  all.reserve(jobs.size());
  for (const Job& job : jobs) all.push_back(evaluator.run(job.tape, job.instances));
  const auto add = [&](const std::vector<std::uint32_t>& more) { all.insert(all.end(), more.begin(), more.end()); };
  add(evaluator.read(1, 1));
  const Row again = evaluator.run(jobs[0].tape, jobs[0].instances);
  const auto repeated = static_cast<Row>(jobs[0].instances.count * jobs[0].tape.outputs);

  std::vector<RowPair> pairs;
  std::vector<Row> rows;
  for (Row row = 0; row < repeated; ++row) {
    pairs.push_back({row % 3 == 0 ? row / 2 : row, again + row});
    rows.insert(rows.end(), {again + row, row * 7 % again});
  }
  for (const Mismatch& found : evaluator.mismatches(pairs, 1)) add({found.pair, static_cast<Row>(found.agreement)});
  add(evaluator.group(rows));
  add(evaluator.read(0, again + repeated));
  return all;
}

class WithLanes : public ::testing::Test {
 protected:
  std::unique_ptr<Evaluator> cpu(const Buffers& buffers) {
    return open_cpu(lanes_, buffers, available_paths().back(), budget_);
  }

  void expect_the_cpus_answers(device::Gpu& gpu, const std::vector<Job>& jobs, const Buffers& buffers,
                               const device::Limits& limits = {}) {
    EXPECT_EQ(answers(*device::open(gpu, lanes_, buffers, limits), jobs), answers(*cpu(buffers), jobs));
  }

  Budget budget_;
  Lanes lanes_ = draw_lanes(5, 2 * kBlock);
  device::HostGpu host_;
};

class AnyGpu : public WithLanes, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "host") return;
    if (const auto obstacle = device::obstacle()) GTEST_SKIP() << "no GPU: " << *obstacle;
    gpu_ = &device::find_gpu();
  }

  device::Gpu* gpu_ = &host_;
};

TEST_P(AnyGpu, GivesTheCpusBitsWhereverALaunchEnds) {
  const Job job{RandomProgram(1).program.assemble(budget_), ragged_instances()};
  expect_the_cpus_answers(*gpu_, {job, triangle(3)}, buffers_for(job), {.fuel = 7});
}

TEST_P(AnyGpu, GivesTheCpusBitsAtAGivenPoint) {
  const Job job{RandomProgram(2).program.assemble(budget_), ragged_instances()};
  Buffers buffers = buffers_for(job);
  for (Window& window : buffers.windows) window.is_given = true;
  buffers.given.resize(buffers.rows() * lanes_.primes);
  ASSERT_FALSE(buffers.given.empty());
  std::iota(buffers.given.begin(), buffers.given.end(), 0);
  expect_the_cpus_answers(*gpu_, {job}, buffers);
}

TEST_P(AnyGpu, GivesTheCpusBitsOverSeveralBatches) {
  const Job job = triangle(std::int64_t{75} * gpu_->processors());
  expect_the_cpus_answers(*gpu_, {job, triangle(0), triangle(5)}, {}, {.warps_per_processor = 1});
}

TEST_P(AnyGpu, AnswersEmptyQuestions) {
  const auto evaluator = device::open(*gpu_, lanes_, {});
  EXPECT_EQ(evaluator->run({}, {}), 0U);
  EXPECT_TRUE(evaluator->read(0, 0).empty());
  EXPECT_TRUE(evaluator->mismatches({}, 0).empty());
  EXPECT_TRUE(evaluator->group({}).empty());
}

TEST_P(AnyGpu, AnEndlessLoopEndsAtTheTimeout) {
  const Budget brief({.timeout = 0.2});
  const auto evaluate = [&] {
    const auto evaluator = open_gpu(*gpu_, lanes_, {}, {}, brief);
    return evaluator->read(evaluator->run(triangle(1).tape, {1, 2, {0, std::int64_t{1} << 50}}), 1);
  };
  EXPECT_THAT(evaluate, ThrowsMessage<LimitReached>(HasSubstr("--timeout")));
}

INSTANTIATE_TEST_SUITE_P(On, AnyGpu, ::testing::Values("host", "cuda"), [](const auto& gpu) { return gpu.param; });

using MockGpu = WithLanes;

TEST_F(MockGpu, SmallTapesShareALaunch) {
  const auto evaluator = device::open(host_, lanes_, {});
  const Job job = triangle(2);
  for (int i = 0; i < 5; ++i) evaluator->run(job.tape, job.instances);
  EXPECT_EQ(evaluator->group({0, 1, 8, 9}), (std::vector<std::uint32_t>{0, 1, 0, 1}));
  EXPECT_EQ(host_.launches, 1);
}

TEST_F(MockGpu, BuffersAndSlotsAreCutToTheMemoryThatIsFree) {
  Job job = triangle(20);
  job.tape.slots = 100;
  const Buffers buffers{{{}, {0, 5000, 0}, {0, 0, 5000}, {0, 100, 5000}}};
  host_.unused_bytes = 640000;  // the buffers alone would take more
  expect_the_cpus_answers(host_, {job}, buffers);
  EXPECT_GT(host_.launches, 2);
}

TEST_F(MockGpu, AFailureIsTheVerdictIfTheGpuWasAskedFor) {
  host_.good_calls = 3;
  EXPECT_THAT([&] { return open_gpu(host_, lanes_, {}, {}, budget_); },
              ThrowsMessage<Undecided>(HasSubstr("the GPU failed: the device fell off the bus")));
}

TEST_F(MockGpu, WhicheverCallFailsTheCpuTakesOverAndTheReportSaysWhy) {
  const std::vector jobs{triangle(2), triangle(1)};
  const Buffers buffers = buffers_for(jobs[0]);
  const std::vector<std::uint32_t> expected = answers(*cpu(buffers), jobs);
  // The GPU is given up for the rest of the process.
  const auto fail_at_each_call = [&](const Options&) {
    const Budget budget;
    const auto successor = [&] { return open_cpu(lanes_, buffers, available_paths().back(), budget); };
    for (int calls = 0;; ++calls) {
      host_.good_calls = calls;
      const GpuRecord record;
      if (answers(*open_gpu(host_, lanes_, buffers, successor, budget), jobs) != expected) return "wrong answers";
      Report report;
      record.add_to(report);
      if (host_.good_calls >= 0) return report.warnings.empty() && report.stats.backend == "cuda" ? "" : "wrong report";
      if (report.warnings.size() != 1 || !report.warnings[0].ends_with("fell off the bus")) return "no warning";
    }
  };
  EXPECT_EQ(run_apart(fail_at_each_call, {.timeout = 60}), "");
}

TEST(Backend, OnlyLongWorkOnManyLanesPaysForAGpu) {
  EXPECT_TRUE(pays_for_gpu({.lanes = 1U << 16U, .effort = std::uint64_t{1} << 40U}, 16));
  EXPECT_FALSE(pays_for_gpu({.lanes = kBlock, .effort = std::uint64_t{1} << 40U}, 16));
  EXPECT_FALSE(pays_for_gpu({.lanes = 1U << 16U, .effort = 1U << 30U}, 16));
}

TEST(Backend, AMissingGpuIsAnErrorOnlyIfItWasAskedFor) {
  if (!device::obstacle()) GTEST_SKIP() << "this machine has a GPU";
  EXPECT_THROW(require(Backend::cuda), InputError);
  EXPECT_EQ(choose({.lanes = 1U << 30U, .effort = std::uint64_t{1} << 50U}, {}, Budget()), Backend::cpu);
}

/// Checks x * (x + 1) against x * x + x, for which the GPU is chosen if it can be.
Report small_check(Backend backend) {
  testing::Trial trial;
  trial.tensor("x", Type::f32, Role::in, 1);
  trial.tensor("y", Type::f32, Role::out, 1);
  for (const Side side : {Side::reference, Side::candidate}) {
    testing::Assembly body;
    const testing::Operand x = body.word("ld.global.f32", {"[%x]"});
    const testing::Operand y = side == Side::reference ? body.word("mul.f32", {x, body.word("add.f32", {x, 1.0F})})
                                                       : body.word("fma.rn.f32", {x, x, x});
    body.add("st.global.f32", {"[%y]", y});
    trial.launch(side, body, 1, 1);
  }
  return check(trial.spec, {.backend = backend, .eager = true});
}

TEST(Backend, AProgramThatHasStartedCudaGetsTheGpuOrAWarning) {
  if (const auto obstacle = device::obstacle()) GTEST_SKIP() << "no GPU: " << *obstacle;
  EXPECT_THAT(run_apart([](const Options&) { return device::obstacle().value_or(""); }, {}), HasSubstr("fork"));
  EXPECT_EQ(small_check(Backend::cuda).stats.backend, "cuda");
  EXPECT_THAT(small_check(Backend::automatic).warnings, ElementsAre(HasSubstr("has started CUDA")));
}

#ifdef KERNEQ_OLD_DRIVER
TEST(OldDriver, IsNamedInAWarningAndChangesNoVerdict) {
  // This style of test starts the program anew, which then finds that driver.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto show_warnings = [] {
    const Report report = small_check(Backend::automatic);
    for (const std::string& warning : report.warnings) std::cerr << warning;
    std::_Exit(exit_code(report.verdict));
  };
  const char* const set = std::getenv("LD_LIBRARY_PATH");
  const std::string before = set != nullptr ? set : "";
  setenv("LD_LIBRARY_PATH", (KERNEQ_OLD_DRIVER ":" + before).c_str(), 1);
  EXPECT_EXIT(show_warnings(), ::testing::ExitedWithCode(0), "meant for the GPU: the NVIDIA driver supports CUDA 10.2");
  setenv("LD_LIBRARY_PATH", before.c_str(), 1);
}
#endif

}  // namespace
}  // namespace kerneq::eval
