// What each thread of each kernel does. No thread reads what another writes in the same launch, so tests can also run
// them on the host, in any order.
//
// A warp takes eight instances of one tape through one block of primes. Its threads keep equal cursors, and an instance
// whose loop is over sits out the others' turns. So the warp never diverges, and what all eight read, such as a key of
// attention, is fetched once.
#pragma once

#include <cstdint>

#include "four_lanes.h"
#include "kerneq/evaluator.h"

namespace kerneq::device {

inline constexpr std::uint32_t kWarp = 32;
inline constexpr std::uint32_t kThreadsPerInstance = eval::kBlock / FourLanes::kWidth;
inline constexpr std::uint32_t kInstancesPerWarp = kWarp / kThreadsPerInstance;
/// Of one slot of one warp.
inline constexpr std::uint32_t kSlotWords = kWarp * FourLanes::kWidth;

/// The work of one warp.
struct Task {
  // Where its parts start, in the arrays of `Advance` that have these names.
  std::uint64_t instructions;
  std::uint64_t factors;
  std::uint64_t streams;
  std::uint64_t dots;
  std::uint64_t arguments;
  std::uint64_t slots;

  std::uint32_t length;  ///< of the tape
  std::uint32_t argument_count;
  std::uint32_t output_count;
  std::uint32_t instances;
  eval::Row row;  ///< of its first output
  std::uint32_t prime;
  eval::Cursor cursor;
};

/// Takes each task on by `fuel`, or to its end.
struct Advance {
  const Task* tasks;
  eval::Cursor* reached;  ///< for each task
  const eval::Instruction* instructions;
  const std::uint32_t* factors;
  const eval::Stream* streams;
  const eval::Dot* dots;
  const std::int64_t* arguments;
  const std::uint32_t* parameters;
  const std::uint32_t* powers;
  const eval::Window* windows;
  const std::uint32_t* residues;
  std::uint32_t* slots;
  std::uint32_t* rows;
  std::int64_t fuel;
  std::uint32_t task_count;
  std::uint32_t primes;
  std::uint32_t window_count;

  /// `thread` is within the warp.
  KERNEQ_SHARED void operator()(std::uint32_t index, std::uint32_t thread) const {
    const Task& task = tasks[index];
    const std::uint32_t member = thread / kThreadsPerInstance;
    if (member >= task.instances) return;
    eval::Cursor cursor = task.cursor;
    const eval::Interpreter<FourLanes, kInstancesPerWarp> warp(frame(task, 0), cursor);
    const eval::Interpreter<FourLanes> own(frame(task, thread), cursor);
    const eval::Instruction* const tape = instructions + task.instructions;
    const std::uint32_t length = task.length;
    std::uint32_t next = cursor.next;
    for (std::int64_t left = fuel; next != length && left > 0; --left) {
      const eval::Instruction instruction = tape[next++];
      if (instruction.opcode == eval::Opcode::dot || instruction.opcode == eval::Opcode::sum) left -= instruction.b / 8;
      if (instruction.opcode == eval::Opcode::repeat) {
        if (warp.turns_again(instruction)) next -= instruction.b + 1;
      } else if (instruction.opcode == eval::Opcode::loop || (cursor.running >> member & 1U) != 0) {
        own.execute(instruction);
      }
    }
    cursor.next = next;
    if (thread == 0) reached[index] = cursor;
  }

  [[nodiscard]] KERNEQ_SHARED eval::Frame frame(const Task& task, std::uint32_t thread) const {
    const std::size_t member = thread / kThreadsPerInstance;
    const std::size_t prime = task.prime + thread % kThreadsPerInstance * FourLanes::kWidth;
    eval::Frame made{};
    made.factors = factors + task.factors;
    made.streams = streams + task.streams;
    made.dots = dots + task.dots;
    made.parameters = parameters + prime;
    made.powers = powers + prime * eval::kPowersPerPrime;
    made.windows = windows;
    made.residues = residues + prime;
    made.arguments = arguments + task.arguments + member * task.argument_count;
    made.slots = slots + task.slots + std::size_t{thread} * FourLanes::kWidth;
    made.outputs = rows + (task.row + member * task.output_count) * primes + prime;
    made.slot_stride = kSlotWords;
    made.primes = primes;
    made.window_count = window_count;
    made.argument_count = task.argument_count;
    made.output_count = task.output_count;
    return made;
  }
};

/// Gives the elements of one window their random residues, with a thread for each of `words`.
struct Fill {
  const std::uint32_t* parameters;  ///< of the window's domain
  std::uint32_t* residues;          ///< of its first element
  std::int64_t first;
  std::uint64_t words;
  std::uint32_t primes;
  std::uint32_t tensor;

  KERNEQ_SHARED void operator()(std::uint64_t word) const {
    if (word >= words) return;
    const eval::Field<eval::OneLane> field(parameters + word % primes, primes);
    residues[word] = eval::random_residue(field, tensor, first + static_cast<std::int64_t>(word / primes));
  }
};

/// From the place of a pair to how its rows compare.
struct Compare {
  const std::uint32_t* rows;
  const eval::RowPair* pairs;
  std::uint32_t primes;
  std::uint32_t spare;

  KERNEQ_SHARED eval::Mismatch operator()(std::uint32_t place) const {
    const std::size_t width = primes;
    return {place,
            eval::compare_rows(rows + pairs[place].left * width, rows + pairs[place].right * width, primes, spare)};
  }
};

struct Disagrees {
  KERNEQ_SHARED bool operator()(const eval::Mismatch& found) const { return found.agreement != eval::Agreement::agree; }
};

/// Orders places in `listed` by the residues of their rows.
struct RowOrder {
  const std::uint32_t* rows;
  const eval::Row* listed;
  std::uint32_t primes;

  KERNEQ_SHARED bool operator()(std::uint32_t a, std::uint32_t b) const {
    const std::uint32_t* const left = rows + std::size_t{listed[a]} * primes;
    const std::uint32_t* const right = rows + std::size_t{listed[b]} * primes;
    std::uint32_t lane = 0;
    while (lane + 1 != primes && left[lane] == right[lane]) ++lane;
    return left[lane] < right[lane];
  }
};

}  // namespace kerneq::device
