#include "eval/cpu.h"

#include <absl/container/flat_hash_map.h>
#include <absl/types/span.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "eval/work.h"
#include "eval/x86.h"

namespace kerneq::eval {
namespace {

constexpr std::int64_t kInstructionsBetweenPolls = 4096;
/// The multiplications that make it worth starting a thread.
constexpr std::uint64_t kWorkPerTask = std::uint64_t{1} << 20U;
/// Instances differ in their work, so a thread takes many small shares.
constexpr std::uint64_t kTasksPerThread = 32;
/// Lockstep stops paying once a group's slots leave the cache. A loop's body uses few of its tape's.
constexpr std::size_t kMostSlotsOfAGroup = std::size_t{1} << 14U;
constexpr std::size_t kMostSlotsWithLoops = std::size_t{1} << 19U;

struct alignas(64) CacheLine {
  std::array<std::uint32_t, kBlock> words;
};

/// Words that start on a cache line, and are not initialised.
class Words {
 public:
  explicit Words(std::size_t count = 0) : lines_(std::make_unique_for_overwrite<CacheLine[]>(1 + count / kBlock)) {}
  [[nodiscard]] std::uint32_t* data() const { return reinterpret_cast<std::uint32_t*>(lines_.get()); }

 private:
  std::unique_ptr<CacheLine[]> lines_;
};

std::vector<Path> detect_paths() {
  std::vector<Path> paths{path_of<OneLane>("portable")};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) paths.push_back(kAvx2Path);
  if (__builtin_cpu_supports("avx512f")) paths.push_back(kAvx512Path);
#endif
  return paths;
}

class CpuEvaluator final : public Evaluator {
 public:
  CpuEvaluator(const Lanes& lanes, const Buffers& buffers, const Path& path, const Budget& budget)
      : lanes_(lanes), path_(path), budget_(budget) {
    if (buffers.rows() == 0) return;
    budget.reserve(buffers.rows() * lanes.primes * sizeof(std::uint32_t));
    residues_ = Words(buffers.rows() * lanes.primes);
    std::ranges::copy(buffers.given, residues_.data());
    for (std::uint32_t i = 0; buffers.given.empty() && i < buffers.windows.size(); ++i) fill(i, buffers.windows[i]);
    windows_ = buffers.windows;
  }

  Row run(const Tape& tape, const Instances& instances) override {
    const std::size_t start = rows_.size();
    const std::size_t words = instances.count * tape.outputs * lanes_.primes;
    if ((start + words) / lanes_.primes >= kAbsent) throw Undecided("there are too many values to evaluate");
    budget_.reserve(words * sizeof(std::uint32_t));
    rows_.resize(start + words);
    if (words != 0) run_into(rows_.data() + start, tape, instances);
    return static_cast<Row>(start / lanes_.primes);
  }

  std::vector<std::uint32_t> read(Row first, std::size_t count) override {
    return {row(first), row(first) + count * lanes_.primes};
  }

  std::vector<Mismatch> mismatches(const std::vector<RowPair>& pairs, std::uint32_t spare) override {
    std::vector<Mismatch> found;
    for (std::uint32_t i = 0; i < pairs.size(); ++i) {
      const Agreement agreement = compare_rows(row(pairs[i].left), row(pairs[i].right), lanes_.primes, spare);
      if (agreement != Agreement::agree) found.push_back({i, agreement});
    }
    return found;
  }

  std::vector<std::uint32_t> group(const std::vector<Row>& rows) override {
    absl::flat_hash_map<absl::Span<const std::uint32_t>, std::uint32_t> known(rows.size());
    std::vector<std::uint32_t> firsts;
    firsts.reserve(rows.size());
    for (const Row one : rows)
      firsts.push_back(known.try_emplace({row(one), lanes_.primes}, firsts.size()).first->second);
    return firsts;
  }

  std::vector<std::uint32_t> take_rows() && { return std::move(rows_); }

 private:
  [[nodiscard]] const std::uint32_t* row(Row index) const { return rows_.data() + std::size_t{index} * lanes_.primes; }

  /// By a tape with an instance for each element.
  void fill(std::uint32_t index, const Window& window) const {
    constexpr std::int64_t kElementsAtOnce = 1 << 18;
    const auto domain = static_cast<Domain>(index % 2);
    const Tape tape{.instructions = {{Opcode::variable, domain}, {Opcode::output, domain}},
                    .streams = {{.tensor = index / 2, .shift = 0}},
                    .slots = 1,
                    .outputs = 1};
    for (std::int64_t done = 0; done < window.count; done += kElementsAtOnce) {
      Instances elements{static_cast<std::size_t>(std::min(kElementsAtOnce, window.count - done)), 1};
      elements.arguments.resize(elements.count);
      std::iota(elements.arguments.begin(), elements.arguments.end(), window.first + done);
      run_into(residues_.data() + (window.row + done) * lanes_.primes, tape, elements);
    }
  }

  void run_into(std::uint32_t* outputs, const Tape& tape, const Instances& instances) const {
    const bool has_loops = std::ranges::count(tape.instructions, Opcode::loop, &Instruction::opcode) != 0;
    const std::size_t most_slots = has_loops ? kMostSlotsWithLoops : kMostSlotsOfAGroup;
    const std::size_t members = std::clamp<std::size_t>(
        std::min(instances.count / (std::size_t{2} * budget_.threads()), most_slots / tape.slots), 1, kLockstep);
    const std::size_t groups = (instances.count + members - 1) / members;
    const std::size_t passes = groups * (lanes_.primes / path_.width);
    const std::size_t tasks =
        std::min<std::uint64_t>({passes, kTasksPerThread * budget_.threads(),
                                 1 + work_of(tape, instances).effort * lanes_.primes / kWorkPerTask});
    const std::size_t words = tape.slots * members * path_.width;
    budget_.reserve(std::min<std::size_t>(tasks, budget_.threads()) * words * sizeof(std::uint32_t));

    // Last to first, since later instances tend to take longer.
    budget_.parallel_for(tasks, [&](std::size_t task) {
      const Words slots(words);
      for (std::size_t pass = passes * (tasks - 1 - task) / tasks; pass < passes * (tasks - task) / tasks; ++pass) {
        const std::size_t instance = pass % groups * members;
        const std::size_t prime = pass / groups * path_.width;
        const Frame frame{.factors = tape.factors.data(),
                          .streams = tape.streams.data(),
                          .dots = tape.dots.data(),
                          .parameters = lanes_.parameters.data() + prime,
                          .powers = lanes_.powers.data() + prime * kPowersPerPrime,
                          .windows = windows_.data(),
                          .residues = residues_.data() + (windows_.empty() ? 0 : prime),
                          .arguments = instances.arguments.data() + instance * instances.width,
                          .slots = slots.data(),
                          .outputs = outputs + instance * tape.outputs * lanes_.primes + prime,
                          .slot_stride = members * path_.width,
                          .primes = lanes_.primes,
                          .window_count = static_cast<std::uint32_t>(windows_.size()),
                          .argument_count = instances.width,
                          .output_count = tape.outputs};
        run_pass(tape, frame, std::min(members, instances.count - instance));
      }
    });
  }

  void run_pass(const Tape& tape, const Frame& frame, std::size_t members) const {
    const auto count = static_cast<std::uint32_t>(tape.instructions.size());
    const Path::Run interpret = members == 1 ? path_.run_one : path_.run_group;
    for (Cursor cursor{.running = (1U << members) - 1}; cursor.next != count;) {
      budget_.poll();
      interpret(frame, cursor, tape.instructions.data(), count, kInstructionsBetweenPolls);
    }
  }

  const Lanes& lanes_;
  Path path_;
  const Budget& budget_;
  std::vector<Window> windows_;
  Words residues_;
  std::vector<std::uint32_t> rows_;
};

}  // namespace

std::span<const Path> available_paths() {
  static const std::vector<Path> paths = detect_paths();
  return paths;
}

std::unique_ptr<Evaluator> open_cpu(const Lanes& lanes, const Buffers& buffers, const Path& path,
                                    const Budget& budget) {
  return std::make_unique<CpuEvaluator>(lanes, buffers, path, budget);
}

std::vector<std::uint32_t> run_on_cpu(const Tape& tape, const Lanes& lanes, const Instances& instances,
                                      const Path& path, const Budget& budget) {
  CpuEvaluator evaluator(lanes, {}, path, budget);
  evaluator.run(tape, instances);
  return std::move(evaluator).take_rows();
}

}  // namespace kerneq::eval
