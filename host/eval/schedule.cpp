#include "eval/schedule.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <span>
#include <utility>

#include "base/reversed.h"

namespace kerneq::eval {
namespace {

/// Nothing moves past these.
bool is_barrier(const Instruction& instruction) {
  return instruction.opcode == Opcode::carry || instruction.opcode >= Opcode::loop;
}

/// Holds inversions back, with all that depends on them, until there are enough or too much is waiting.
class InversionBatcher {
 public:
  explicit InversionBatcher(Tape& tape) : tape_(tape), is_held_(tape.slots) {
    ordered_.reserve(tape.instructions.size());
  }

  void take(const Instruction& instruction) {
    if (is_barrier(instruction)) flush();
    const bool waits = depends_on_held(instruction);
    if (instruction.opcode == Opcode::invert) {
      if (waits) flush();
      hold(instruction, inversions_[static_cast<std::size_t>(instruction.domain)]);
    } else if (waits) {
      hold(instruction, dependents_);
    } else {
      ordered_.push_back(instruction);
    }
    if (held_inversions() == kMaxInversions || dependents_.size() == kMaxDependents) flush();
  }

  std::vector<Instruction> finish() && {
    flush();
    return std::move(ordered_);
  }

 private:
  static constexpr std::size_t kMaxInversions = 64;
  static constexpr std::size_t kMaxDependents = 1024;

  [[nodiscard]] std::size_t held_inversions() const { return inversions_[0].size() + inversions_[1].size(); }

  [[nodiscard]] bool depends_on_held(const Instruction& instruction) const {
    bool found = false;
    if (held_inversions() != 0) {
      for_each_operand(instruction, tape_.factors.data(), [&](std::uint32_t slot) { found |= is_held_[slot] != 0; });
    }
    return found;
  }

  void hold(const Instruction& instruction, std::vector<Instruction>& list) {
    if (has_result(instruction)) is_held_[instruction.result] = 1;
    list.push_back(instruction);
  }

  void release(std::vector<Instruction>& list) {
    for (const Instruction& instruction : list) is_held_[instruction.result] = 0;
    list.clear();
  }

  void flush() {
    for (std::vector<Instruction>& inversions : inversions_) {
      if (!inversions.empty()) invert_together(inversions);
      release(inversions);
    }
    ordered_.insert(ordered_.end(), dependents_.begin(), dependents_.end());
    release(dependents_);
  }

  void invert_together(const std::vector<Instruction>& inversions) {
    const auto emit = [&](Opcode opcode, std::uint32_t a, std::uint32_t b = 0) {
      ordered_.push_back({opcode, inversions.front().domain, tape_.slots, a, b});
      return tape_.slots++;
    };
    std::array<std::uint32_t, kMaxInversions> divisors{};
    std::array<std::uint32_t, kMaxInversions> prefixes{};
    for (std::size_t i = 0; i < inversions.size(); ++i) {
      divisors[i] = emit(Opcode::nonzero, inversions[i].a);
      prefixes[i] = i == 0 ? divisors[i] : emit(Opcode::multiply, prefixes[i - 1], divisors[i]);
    }
    std::uint32_t inverse = emit(Opcode::invert, prefixes[inversions.size() - 1]);
    for (std::size_t i = inversions.size() - 1; i > 0; --i) {
      emit(Opcode::multiply, inverse, prefixes[i - 1]);
      ordered_.back().result = inversions[i].result;
      inverse = emit(Opcode::multiply, inverse, divisors[i]);
    }
    ordered_.back().result = inversions.front().result;
  }

  Tape& tape_;
  std::vector<std::uint8_t> is_held_;
  std::array<std::vector<Instruction>, 2> inversions_;  ///< by domain
  std::vector<Instruction> dependents_;
  std::vector<Instruction> ordered_;
};

/// In the order of the instructions, so that they are read as one stream.
void lay_out_factors(Tape& tape) {
  std::vector<std::uint32_t> factors;
  factors.reserve(tape.factors.size());
  for (Instruction& sum : tape.instructions) {
    if (sum.opcode != Opcode::sum) continue;
    const auto first = tape.factors.begin() + std::exchange(sum.a, static_cast<std::uint32_t>(factors.size()));
    factors.insert(factors.end(), first, first + 2 * std::ptrdiff_t{sum.b});
  }
  tape.factors = std::move(factors);
}

class SlotPool {
 public:
  std::uint32_t take() {
    if (free_.empty()) return size_++;
    const std::uint32_t slot = free_.front();
    free_.pop_front();
    return slot;
  }
  void give_back(std::uint32_t slot) { free_.push_back(slot); }
  [[nodiscard]] std::uint32_t size() const { return size_; }

 private:
  std::uint32_t size_ = 0;
  std::deque<std::uint32_t> free_;
};

/// Going backwards, a value is first seen at its last use, and last seen where it is computed.
class SlotAllocator {
 public:
  explicit SlotAllocator(Tape& tape) : tape_(tape), slots_(tape.slots, kAbsent) {}

  /// What a loop finds when it starts is needed again in the next turn, so its last use is the loop's end.
  void keep_through(std::span<const Instruction> body) {
    absl::flat_hash_set<std::uint32_t> own;
    for (const Instruction& instruction : body) {
      for_each_operand(instruction, tape_.factors.data(), [&](std::uint32_t value) {
        if (!own.contains(value)) slot_of(value);
      });
      if (has_result(instruction) && instruction.opcode != Opcode::carry) own.insert(instruction.result);
    }
  }

  void rename(Instruction& instruction) {
    if (has_result(instruction)) {
      instruction.result = slot_of(instruction.result);
      if (instruction.opcode != Opcode::carry) pool_.give_back(instruction.result);
    }
    for_each_operand(instruction, tape_.factors.data(), [&](std::uint32_t& operand) { operand = slot_of(operand); });
  }

  [[nodiscard]] std::uint32_t size() const { return pool_.size(); }

 private:
  std::uint32_t slot_of(std::uint32_t value) {
    if (slots_[value] == kAbsent) slots_[value] = pool_.take();
    return slots_[value];
  }

  Tape& tape_;
  std::vector<std::uint32_t> slots_;
  SlotPool pool_;
};

/// Tells each `repeat` how long its body is.
void measure_bodies(Tape& tape) {
  std::array<std::uint32_t, kDepths> starts{};
  for (std::uint32_t i = 0; i < tape.instructions.size(); ++i) {
    Instruction& instruction = tape.instructions[i];
    if (instruction.opcode == Opcode::loop) starts.at(instruction.c) = i + 1;
    if (instruction.opcode == Opcode::repeat) instruction.b = i - starts.at(instruction.c);
  }
}

}  // namespace

// A use of a carried value in a body comes before the `carry`, which a pass backwards has then gone by.
void drop_unused(Tape& tape, const Budget& budget) {
  std::vector<std::uint8_t> is_used(tape.slots);
  std::vector<std::uint32_t> passed_over;
  const auto stays = [&](const Instruction& instruction) {
    return !has_result(instruction) || is_used[instruction.result] != 0;
  };
  do {
    passed_over.clear();
    for (const Instruction& instruction : reversed(tape.instructions)) {
      budget.poll();
      if (stays(instruction)) {
        for_each_operand(instruction, tape.factors.data(), [&](std::uint32_t value) { is_used[value] = 1; });
      } else if (instruction.opcode == Opcode::carry) {
        passed_over.push_back(instruction.result);
      }
    }
  } while (std::ranges::any_of(passed_over, [&](std::uint32_t value) { return is_used[value] != 0; }));
  std::erase_if(tape.instructions, std::not_fn(stays));
}

void batch_inversions(Tape& tape, const Budget& budget) {
  InversionBatcher batcher(tape);
  for (const Instruction& instruction : tape.instructions) {
    budget.poll();
    batcher.take(instruction);
  }
  tape.instructions = std::move(batcher).finish();
}

// Sums are held back, with their outputs, until something else needs one or their left factors would fill a cache.
void group_sums(Tape& tape, const Budget& budget) {
  constexpr std::uint32_t kLongSum = 32;
  constexpr std::size_t kMaxHeld = 4096;
  std::vector<Instruction> ordered;
  ordered.reserve(tape.instructions.size());
  std::vector<Instruction> sums;
  std::vector<Instruction> outputs;
  std::vector<std::uint8_t> is_held(tape.slots);
  bool moved = false;
  const auto flush = [&] {
    const auto first_right = [&](const Instruction& sum) { return tape.factors[sum.a + 1]; };
    moved |= !std::ranges::is_sorted(sums, {}, first_right);
    std::ranges::stable_sort(sums, {}, first_right);
    for (const Instruction& sum : sums) is_held[sum.result] = 0;
    for (std::vector<Instruction>* held : {&sums, &outputs}) {
      ordered.insert(ordered.end(), held->begin(), held->end());
      held->clear();
    }
  };
  for (const Instruction& instruction : tape.instructions) {
    budget.poll();
    bool waits = false;
    if (!sums.empty())
      for_each_operand(instruction, tape.factors.data(), [&](std::uint32_t slot) { waits |= is_held[slot] != 0; });
    if (waits && instruction.opcode == Opcode::output) {
      outputs.push_back(instruction);
      continue;
    }
    if (waits || is_barrier(instruction) || sums.size() == kMaxHeld) flush();
    const bool is_long = instruction.opcode == Opcode::sum && instruction.b >= kLongSum;
    if (is_long) is_held[instruction.result] = 1;
    (is_long ? sums : ordered).push_back(instruction);
  }
  flush();
  tape.instructions = std::move(ordered);
  if (moved) lay_out_factors(tape);
}

void reuse_slots(Tape& tape, const Budget& budget) {
  measure_bodies(tape);
  SlotAllocator allocator(tape);
  for (std::size_t i = tape.instructions.size(); i-- > 0;) {
    budget.poll();
    Instruction& instruction = tape.instructions[i];
    if (instruction.opcode == Opcode::repeat)
      allocator.keep_through(std::span(tape.instructions).subspan(i - instruction.b, instruction.b));
    allocator.rename(instruction);
  }
  tape.slots = allocator.size();
}

}  // namespace kerneq::eval
