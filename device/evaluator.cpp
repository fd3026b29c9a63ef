// The lanes, the buffers and all rows stay on the device. Tapes are gathered into a batch, which is sent once and then
// advanced by short launches until each of its tasks has ended.
#include <mutex>
#include <span>
#include <utility>

#include "device.h"
#include "gpu.h"

namespace kerneq::device {
namespace {

using eval::Row;

/// How many tasks a warp may get in one launch. With the fuel, this bounds the launch's time on any size of device.
constexpr std::size_t kMostTasksPerWarp = 16;
/// Of tapes and arguments that wait on the host.
constexpr std::size_t kMostQueuedBytes = std::size_t{1} << 26U;

/// Tasks, and their tapes and arguments end to end.
class Batch {
 public:
  /// Returns a task that has only the tape's part filled in.
  Task add_tape(const eval::Tape& tape) {
    return {.instructions = append(instructions, tape.instructions),
            .factors = append(factors, tape.factors),
            .streams = append(streams, tape.streams),
            .dots = append(dots, tape.dots),
            .length = static_cast<std::uint32_t>(tape.instructions.size()),
            .output_count = tape.outputs};
  }

  void add_task(Task task, std::span<const std::int64_t> own_arguments, std::size_t words) {
    if (tasks.empty()) bytes = 0;
    task.arguments = append(arguments, own_arguments);
    task.slots = std::exchange(slot_words, slot_words + words);
    tasks.push_back(task);
  }

  std::vector<Task> tasks;
  std::vector<eval::Instruction> instructions;
  std::vector<std::uint32_t> factors;
  std::vector<eval::Stream> streams;
  std::vector<eval::Dot> dots;
  std::vector<std::int64_t> arguments;
  std::size_t slot_words = 0;
  std::size_t bytes = 0;  ///< of tapes and arguments, but for the first tape, which may be of any size

 private:
  template <class T, class More>
  std::size_t append(std::vector<T>& all, const More& more) {
    all.insert(all.end(), more.begin(), more.end());
    bytes += more.size() * sizeof(T);
    return all.size() - more.size();
  }
};

/// Random residues that find no room are hashed each time that they are used, which gives the same bits.
std::vector<eval::Window> windows_that_fit(const eval::Buffers& buffers, std::size_t most_rows) {
  std::vector<eval::Window> windows;
  for (eval::Window window : buffers.windows) {
    if (buffers.given.empty()) window.count = std::min(window.count, static_cast<std::int64_t>(most_rows) - window.row);
    if (window.count >= 0) windows.push_back(window);
  }
  return windows;
}

class GpuEvaluator final : public eval::Evaluator {
 public:
  GpuEvaluator(Gpu& gpu, const eval::Lanes& lanes, const std::vector<eval::Window>& windows,
               const std::vector<std::uint32_t>& given, Limits limits)
      : gpu_(gpu),
        limits_(std::move(limits)),
        primes_(lanes.primes),
        parameters_(gpu, lanes.parameters),
        powers_(gpu, lanes.powers),
        windows_(gpu, windows),
        residues_(gpu, std::max<std::size_t>(eval::Buffers{windows}.rows(), 1) * primes_),
        rows_(gpu, 0),
        warps_(gpu.processors() * limits_.warps_per_processor),
        most_slot_words_(gpu.free_bytes() / 2 / sizeof(std::uint32_t)) {
    residues_.write(given.data(), given.size());
    for (std::uint32_t i = 0; given.empty() && i < windows.size(); ++i) fill(i, windows[i]);
  }

  Row run(const eval::Tape& tape, const eval::Instances& instances) override {
    const std::size_t first = row_count_;
    row_count_ += instances.count * tape.outputs;
    if (row_count_ >= eval::kAbsent) throw Failure("there are too many values to evaluate");
    if (row_count_ != first) queue(tape, instances, first);
    return static_cast<Row>(first);
  }

  std::vector<std::uint32_t> read(Row first, std::size_t count) override {
    finish();
    return rows_.read(std::size_t{first} * primes_, count * primes_);
  }

  std::vector<eval::Mismatch> mismatches(const std::vector<eval::RowPair>& pairs, std::uint32_t spare) override {
    if (pairs.empty()) return {};
    finish();
    const Array sent(gpu_, pairs);
    const Array<eval::Mismatch> found(gpu_, pairs.size());
    const Compare compare{rows_.data(), sent.data(), primes_, spare};
    return found.read(0, gpu_.select(compare, static_cast<std::uint32_t>(pairs.size()), found.data()));
  }

  std::vector<std::uint32_t> group(const std::vector<Row>& rows) override {
    if (rows.empty()) return {};
    finish();
    const Array listed(gpu_, rows);
    const Array<std::uint32_t> firsts(gpu_, rows.size());
    gpu_.group({rows_.data(), listed.data(), primes_}, static_cast<std::uint32_t>(rows.size()), firsts.data());
    return firsts.read(0, rows.size());
  }

 private:
  void fill(std::uint32_t index, const eval::Window& window) {
    if (window.count == 0) return;
    limits_.poll();
    gpu_.fill({.parameters = parameters_.data() + std::size_t{index % 2} * eval::kParameters * primes_,
               .residues = residues_.data() + window.row * primes_,
               .first = window.first,
               .words = static_cast<std::uint64_t>(window.count) * primes_,
               .primes = primes_,
               .tensor = index / 2});
  }

  void queue(const eval::Tape& tape, const eval::Instances& instances, std::size_t first_row) {
    const std::size_t words = std::size_t{tape.slots} * kSlotWords;
    if (words > most_slot_words_) throw Failure("the slots of one warp do not fit the device's memory");
    std::optional<Task> task;
    for (std::size_t first = 0; first < instances.count; first += kInstancesPerWarp) {
      const std::size_t count = std::min<std::size_t>(kInstancesPerWarp, instances.count - first);
      for (std::uint32_t prime = 0; prime < primes_; prime += eval::kBlock) {
        if (batch_.tasks.size() == kMostTasksPerWarp * warps_ || batch_.slot_words + words > most_slot_words_ ||
            batch_.bytes > kMostQueuedBytes) {
          finish();
          task.reset();
        }
        if (!task) task = batch_.add_tape(tape);
        task->argument_count = instances.width;
        task->instances = static_cast<std::uint32_t>(count);
        task->row = static_cast<Row>(first_row + first * tape.outputs);
        task->prime = prime;
        task->cursor.running = (1U << count) - 1;
        batch_.add_task(*task, std::span(instances.arguments).subspan(first * instances.width, count * instances.width),
                        words);
      }
    }
  }

  /// Runs all that is queued.
  void finish() {
    if (batch_.tasks.empty()) return;
    // A batch may take half of the memory, so two at once would not fit.
    static std::mutex turn;
    const std::scoped_lock lock(turn);
    make_room_for_rows();
    Batch batch = std::exchange(batch_, {});
    const Array instructions(gpu_, batch.instructions);
    const Array factors(gpu_, batch.factors);
    const Array streams(gpu_, batch.streams);
    const Array dots(gpu_, batch.dots);
    const Array arguments(gpu_, batch.arguments);
    const Array<std::uint32_t> slots(gpu_, batch.slot_words);
    const Array<eval::Cursor> reached(gpu_, batch.tasks.size());
    Array<Task> tasks(gpu_, batch.tasks.size());
    while (!batch.tasks.empty()) {
      limits_.poll();
      const auto count = static_cast<std::uint32_t>(batch.tasks.size());
      tasks.write(batch.tasks.data(), count);
      gpu_.advance(
          {tasks.data(), reached.data(), instructions.data(), factors.data(), streams.data(), dots.data(),
           arguments.data(), parameters_.data(), powers_.data(), windows_.data(), residues_.data(), slots.data(),
           rows_.data(), limits_.fuel, count, primes_, static_cast<std::uint32_t>(windows_.size())},
          std::min(count, warps_));
      const std::vector<eval::Cursor> cursors = reached.read(0, count);
      for (std::uint32_t i = 0; i < count; ++i) batch.tasks[i].cursor = cursors[i];
      std::erase_if(batch.tasks, [](const Task& task) { return task.cursor.next == task.length; });
    }
  }

  void make_room_for_rows() {
    const std::size_t words = row_count_ * primes_;
    if (words <= rows_.size()) return;
    Array<std::uint32_t> larger(gpu_, std::max(words, rows_.size() + rows_.size() / 2));
    larger.write(rows_.data(), rows_.size());
    rows_ = std::move(larger);
  }

  Gpu& gpu_;
  Limits limits_;
  std::uint32_t primes_;
  Array<std::uint32_t> parameters_;
  Array<std::uint32_t> powers_;
  Array<eval::Window> windows_;
  Array<std::uint32_t> residues_;
  Array<std::uint32_t> rows_;
  std::uint32_t warps_;
  std::size_t most_slot_words_;
  std::size_t row_count_ = 0;  ///< with those that are only queued
  Batch batch_;
};

}  // namespace

std::optional<std::string> obstacle() {
  try {
    (void)find_gpu();
    return std::nullopt;
  } catch (const Failure& failure) {
    return failure.what();
  }
}

std::unique_ptr<eval::Evaluator> open(Gpu& gpu, const eval::Lanes& lanes, const eval::Buffers& buffers, Limits limits) {
  const std::size_t most_rows = gpu.free_bytes() / 2 / sizeof(std::uint32_t) / lanes.primes;
  return std::make_unique<GpuEvaluator>(gpu, lanes, windows_that_fit(buffers, most_rows), buffers.given,
                                        std::move(limits));
}

}  // namespace kerneq::device
