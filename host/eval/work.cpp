#include "eval/work.h"

#include <algorithm>

namespace kerneq::eval {
namespace {

std::uint64_t multiplications_in(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::dot:
    case Opcode::sum: return instruction.b;
    case Opcode::multiply: return 1;
    case Opcode::exp: return 3;
    case Opcode::invert: return std::uint64_t{2} * kModulusBits;
    default: return 0;
  }
}

/// Calls `visit(instruction, times, loops)`: how often it runs in all instances together, and the arguments that count
/// the turns of the loops around it.
template <class Visit>
void for_each_instruction(const Tape& tape, const Instances& instances, const Visit& visit) {
  std::vector<std::uint32_t> loops;
  std::vector<double> times{static_cast<double>(instances.count)};
  for (const Instruction& instruction : tape.instructions) {
    visit(instruction, times.back(), loops);
    if (instruction.opcode == Opcode::repeat) {
      loops.pop_back();
      times.pop_back();
    } else if (instruction.opcode == Opcode::loop) {
      loops.push_back(instruction.a);
      times.push_back(0);
      for (std::size_t i = 0; i < instances.count; ++i) {
        double turns = 1;
        for (const std::uint32_t loop : loops)
          turns *= static_cast<double>(instances.arguments[i * instances.width + loop]);
        times.back() += turns;
      }
    }
  }
}

template <class Choose>
std::vector<std::int64_t> extreme_arguments(const Instances& instances, const Choose& choose) {
  std::vector<std::int64_t> extremes(instances.width);
  for (std::size_t i = 0; i < instances.arguments.size(); ++i) {
    std::int64_t& extreme = extremes[i % instances.width];
    extreme = i < instances.width ? instances.arguments[i] : choose(extreme, instances.arguments[i]);
  }
  return extremes;
}

}  // namespace

Work work_of(const Tape& tape, const Instances& instances) {
  constexpr double kEffortOfAnInstruction = 4;
  double multiplications = 0;
  double instructions = 0;
  for_each_instruction(tape, instances, [&](const Instruction& instruction, double times, const auto& /*loops*/) {
    multiplications += times * static_cast<double>(multiplications_in(instruction));
    instructions += times;
  });
  const auto whole = [](double count) { return static_cast<std::uint64_t>(std::min(count, 0x1p48)); };
  return {whole(multiplications), whole(multiplications + kEffortOfAnInstruction * instructions)};
}

std::vector<std::int64_t> greatest_arguments(const Instances& instances) {
  return extreme_arguments(instances, std::ranges::max);
}

void BufferPlan::add(const Tape& tape, const Instances& instances) {
  const std::vector<std::int64_t> least = extreme_arguments(instances, std::ranges::min);
  const std::vector<std::int64_t> greatest = greatest_arguments(instances);
  for_each_instruction(tape, instances, [&](const Instruction& instruction, double times, const auto& loops) {
    if (instruction.opcode != Opcode::dot) return;
    for (const Vector& vector : {tape.dots[instruction.a].left, tape.dots[instruction.a].right}) {
      if (vector.stream == kAbsent) continue;
      const Stream& stream = tape.streams[vector.stream];
      std::int64_t low = vector.first + (stream.shift == kAbsent ? 0 : least[stream.shift]);
      std::int64_t high = vector.first + (stream.shift == kAbsent ? 0 : greatest[stream.shift]);
      const auto move = [&](std::int64_t step, std::int64_t count) { (step < 0 ? low : high) += step * (count - 1); };
      move(vector.stride, instruction.b);
      for (std::uint32_t depth = 0; depth < stream.depths; ++depth) move(stream.steps[depth], greatest[loops[depth]]);

      const std::size_t index = window_index(stream.tensor, instruction.domain);
      if (reads_.size() <= index) reads_.resize(index + 1);
      Reads& reads = reads_[index];
      reads = {std::min(reads.lowest, low), std::max(reads.highest, high), reads.count + times * instruction.b};
    }
  });
}

Buffers BufferPlan::buffers(std::uint64_t rows) const {
  Buffers buffers;
  for (const Reads& reads : reads_) {
    const std::int64_t count = reads.count == 0 ? 0 : reads.highest - reads.lowest + 1;
    const std::size_t row = buffers.rows();
    const bool pays = reads.count >= 2 * static_cast<double>(count) && row + count <= rows;
    buffers.windows.push_back({count == 0 ? 0 : reads.lowest, pays ? count : 0, static_cast<std::int64_t>(row)});
  }
  return buffers;
}

}  // namespace kerneq::eval
