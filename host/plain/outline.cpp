#include "plain/outline.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "exec/grid/contents.h"
#include "ptx/instruction.h"
#include "ptx/link/accesses.h"
#include "ptx/link/graph.h"

namespace kerneq::plain {
namespace {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::RegisterId;

/// The time grows threefold with each.
constexpr std::ptrdiff_t kDeepestNest = 10;

struct State {
  std::vector<Known> registers;
  std::vector<Affine> facts;  ///< that are not negative on this path

  void join(const State& other) {
    for (std::size_t i = 0; i < registers.size(); ++i) registers[i] = either(registers[i], other.registers[i]);
    std::erase_if(facts, [&](const Affine& fact) { return std::ranges::count(other.facts, fact) == 0; });
  }
};
/// By the position at which each goes on.
using States = std::map<std::uint32_t, State>;

bool is_number(const Known& known) { return known.bits && known.bits->is_constant() && !known.object; }

void add_state(States& states, std::uint32_t position, const State& state) {
  if (const auto [known, is_new] = states.try_emplace(position, state); !is_new) known->second.join(state);
}

std::optional<std::vector<Loop>> find_loops(const ptx::Kernel& kernel) {
  const std::vector<Instruction>& code = kernel.code;
  std::vector<Loop> loops;
  for (std::uint32_t at = 0; at < code.size(); ++at) {
    if (!ptx::is_pure(code[at]) &&
        !code[at].is_any({Opcode::ld, Opcode::st, Opcode::call, Opcode::bra, Opcode::exit, Opcode::trap}))
      return std::nullopt;
    if (const auto target = ptx::branch_target(code[at]); target && *target <= at) loops.push_back({*target, at + 1});
  }
  std::ranges::sort(loops, {}, &Loop::head);
  for (Loop& loop : loops) {
    if (std::ranges::count(loops, loop.head, &Loop::head) > 1 ||
        std::ranges::count_if(loops, [&](const Loop& outer) { return outer.contains(loop.head); }) > kDeepestNest)
      return std::nullopt;
    std::vector<std::uint32_t> exits;
    std::vector<std::pair<std::uint32_t, std::uint32_t>> jumps;  // within a turn
    for (std::uint32_t at = 0; at < code.size(); ++at) {
      const auto target = ptx::branch_target(code[at]);
      if (!loop.contains(at)) {
        if (target && *target != loop.head && loop.contains(*target)) return std::nullopt;
      } else if (target && loop.contains(*target) && at + 1 < loop.end) {
        jumps.emplace_back(std::minmax(at, *target));
      } else if (ptx::ends_thread(code[at]) || (target && (!loop.contains(*target) || code[at].guard))) {
        exits.push_back(at);
      }
    }
    if (exits.size() != 1 || code[exits[0]].opcode != Opcode::bra || !code[exits[0]].guard) continue;
    const auto passes_it = [&](const auto& jump) { return jump.first <= exits[0] && exits[0] < jump.second; };
    if (std::ranges::none_of(jumps, passes_it)) loop.exit = exits[0];
  }
  return loops;
}

class Walker {
 public:
  Walker(const ptx::Kernel& kernel, std::span<const Argument> arguments, std::span<const Tensor> tensors,
         const std::vector<bool>& untouched, const Budget& budget)
      : kernel_(kernel),
        accesses_(kernel.code),
        arguments_(arguments),
        tensors_(tensors),
        untouched_(untouched),
        budget_(budget) {}

  Outline run(std::vector<Loop> loops) {
    outline_.loops = std::move(loops);
    outline_.findings.resize(kernel_.code.size());
    walk(0, static_cast<std::uint32_t>(kernel_.code.size()), {std::vector<Known>(kernel_.registers.size())}, nullptr);
    return std::move(outline_);
  }

 private:
  /// The atom that an instruction's result may be.
  static Atom atom_at(std::uint32_t position) { return Atom{2} * position + 1; }
  /// What a register holds when a turn starts. It has no range.
  static Atom symbol(const Loop& loop, RegisterId reg) { return (loop.counter() + 1) << 32U | ptx::index(reg); }

  [[nodiscard]] unsigned width_of(RegisterId reg) const { return kernel_.registers[ptx::index(reg)].bits; }

  [[nodiscard]] Known value_of(const Operand& operand, const State& state) const {
    switch (operand.kind) {
      case Operand::Kind::integer: return {Affine{operand.value}};
      case Operand::Kind::variable:
        return {Affine{operand.value}, Object{Object::Kind::variable, ptx::index(operand.variable)}};
      case Operand::Kind::reg: {
        const Known& known = state.registers[ptx::index(operand.reg)];
        if (!operand.negated) return known;
        const std::optional<bool> truth = known.truth();
        return {truth ? std::optional(Affine{*truth ? 0 : 1}) : std::nullopt, std::nullopt,
                known.test ? std::optional(known.test->negated()) : std::nullopt};
      }
      case Operand::Kind::address: {
        Known known = operand.elements.size() == 1 ? value_of(operand.elements[0], state) : Known{};
        if (known.bits) known.bits = known.bits->plus(operand.value);
        return known;
      }
      default: return {};
    }
  }

  [[nodiscard]] Known argument(const Argument& given) const {
    if (const auto* address = std::get_if<argument::Address>(&given))
      return {Affine{address->element * byte_size(tensors_[address->tensor].type)}, Object{.number = address->tensor}};
    if (const auto* integer = std::get_if<argument::Integer>(&given)) return {Affine{integer->value}};
    if (std::holds_alternative<argument::Null>(given)) return {Affine()};
    const auto* scalar = std::get_if<argument::Scalar>(&given);
    if (scalar == nullptr || tensors_[scalar->tensor].symbolic()) return {.is_from_memory = true};
    return {Affine{static_cast<std::int64_t>(exec::initial_bits(tensors_[scalar->tensor], 0))}};
  }

  /// An index from an input has the bounds that the check file gives it.
  std::optional<Affine> element_of(const Tensor& tensor, std::uint32_t at) {
    Number low =
        tensor.lower ? std::floor(tensor.lower->value) + (tensor.lower->exclusive ? 1 : 0) : lowest(tensor.type);
    Number high =
        tensor.upper ? std::ceil(tensor.upper->value) - (tensor.upper->exclusive ? 1 : 0) : highest(tensor.type);
    if (!tensor.values.empty()) {
      low = std::floor(std::ranges::min(tensor.values));
      high = std::ceil(std::ranges::max(tensor.values));
    }
    // With no sign bit, it does not matter how the load extends it.
    const Number most = std::min<Number>(Ranges::kLargest, low_mask(bit_size(tensor.type) - 1));
    if (low < 0 || high > most || low > high) return std::nullopt;
    outline_.ranges.set(atom_at(at), {static_cast<std::int64_t>(low), static_cast<std::int64_t>(high)});
    return Affine::of(atom_at(at));
  }

  Known loaded(std::uint32_t at, const Known& address) {
    const ptx::OperandType type = kernel_.code[at].type();
    if (!address.object || type.is_float()) return {.is_from_memory = true};
    const auto [kind, number] = *address.object;
    if (kind == Object::Kind::variable && address.bits == Affine()) {
      const auto parameter = std::ranges::find(kernel_.parameters, static_cast<ptx::VariableId>(number));
      const auto position = static_cast<std::size_t>(parameter - kernel_.parameters.begin());
      if (parameter != kernel_.parameters.end() && !kernel_.variables[number].is_array &&
          !kernel_.variables[number].type.is_float()) {
        Known given = argument(arguments_[position]);
        if (given.bits && type.width < 64)
          given.bits = outline_.ranges.as_integer(*given.bits, type.width, type.is_signed());
        return given;
      }
    }
    const bool is_index = kind == Object::Kind::tensor && untouched_[number] && !is_float(tensors_[number].type) &&
                          bit_size(tensors_[number].type) == type.width;
    return {.bits = is_index ? element_of(tensors_[number], at) : std::nullopt, .is_from_memory = true};
  }

  Known result(std::uint32_t at, const State& state) {
    const Instruction& instruction = kernel_.code[at];
    Finding& finding = outline_.findings[at];
    if (instruction.is_any({Opcode::ld, Opcode::st})) {
      finding.operand = value_of(instruction.operands.at(instruction.opcode == Opcode::ld ? 1 : 0), state);
      return instruction.opcode == Opcode::ld ? loaded(at, finding.operand) : Known{};
    }
    if (calls(instruction, "malloc")) {
      finding.operand = value_of(instruction.operands[2].elements.at(0), state);
      return {Affine(), Object{Object::Kind::allocation, at}};
    }
    if (!ptx::is_pure(instruction)) return {.is_from_memory = true};
    std::vector<Known> sources;
    for (const Operand& operand : std::span(instruction.operands).subspan(1))
      sources.push_back(value_of(operand, state));
    return result_of(instruction, sources, atom_at(at), outline_.ranges);
  }

  void compute(std::uint32_t at, State& state) {
    const Instruction& instruction = kernel_.code[at];
    Known value = result(at, state);
    const std::span<const RegisterId> written = accesses_.writes(at);
    if (written.size() != 1 ||
        (instruction.opcode != Opcode::call && instruction.operands[0].kind != Operand::Kind::reg))
      value = {.is_from_memory = true};
    for (const RegisterId reg : written) {
      const unsigned width = width_of(reg);
      // A conversion into a wider register extends its result.
      if (instruction.opcode == Opcode::cvt && width > std::max(instruction.types[0].width, 32U)) value.bits.reset();
      if (value.bits && width > 1) value.bits = value.bits->wrapped(std::min(width, 64U));
      if (width != 64) value.object.reset();
      if (width != 64) value.low_word.reset();
      // What is added to it later is still linear, as in `x[f(i) * n + j]`.
      if (!value.bits && width == 32) {
        outline_.ranges.set(atom_at(at), {INT32_MIN, INT32_MAX});
        value.bits = Affine::of(atom_at(at));
      }
      Known& held = state.registers[ptx::index(reg)];
      held = outline_.findings[at].guard ? value : either(held, value);
    }
  }

  void learn(State& state, const std::optional<Test>& test) const {
    if (!test || test->width != 64) return;
    const Affine& difference = test->difference;
    ptx::Outcomes outcomes = test->outcomes;
    if (outline_.ranges.lowest(difference) >= 0) outcomes &= ~ptx::kLess;
    if (outline_.ranges.highest(difference) <= 0) outcomes &= ~ptx::kGreater;
    const int strictness = (outcomes & ptx::kEqual) != 0 ? 0 : -1;
    if ((outcomes & ptx::kLess) == 0) state.facts.push_back(difference.plus(strictness));
    if ((outcomes & ptx::kGreater) == 0) state.facts.push_back(difference.times(-1).plus(strictness));
  }

  /// Gives the states that leave [begin, end), or go back to its start.
  States walk(std::uint32_t begin, std::uint32_t end, State first, const Loop* own) {
    std::fill(outline_.findings.begin() + begin, outline_.findings.begin() + end, Finding{});
    States waiting;
    std::optional<State> state = std::move(first);
    for (std::uint32_t at = begin; at < end; ++at) {
      budget_.poll();
      if (auto arriving = waiting.extract(at); arriving && state) {
        state->join(arriving.mapped());
      } else if (arriving) {
        state = std::move(arriving.mapped());
      }
      if (!state) continue;
      if (const auto loop = std::ranges::find(outline_.loops, at, &Loop::head);
          loop != outline_.loops.end() && &*loop != own) {
        for (const auto& [position, left] : walk_loop(*loop, *state)) add_state(waiting, position, left);
        state.reset();
        at = loop->end - 1;
        continue;
      }
      const Instruction& instruction = kernel_.code[at];
      const Known guard = instruction.guard ? value_of(*instruction.guard, *state) : Known{Affine{1}};
      outline_.findings[at] = {true, guard.truth()};
      const std::optional<std::uint32_t> target = ptx::branch_target(instruction);
      if (own != nullptr && own->exit == at)
        goes_on_[own] = guard.test && target != own->head ? guard.test->negated() : guard.test;
      if (guard.truth() == false) continue;
      if (target) {
        State taken = *state;
        learn(taken, guard.test);
        add_state(waiting, *target, taken);
        if (guard.test) learn(*state, guard.test->negated());
      } else {
        compute(at, *state);
      }
      if (guard.truth() && (target || ptx::ends_thread(instruction))) state.reset();
    }
    if (state) add_state(waiting, end, *state);
    return waiting;
  }

  /// In a loop of two turns, compilers set the counter to its second value. Returns whether it has taken any register
  /// so.
  bool find_steps(Loop& loop, const State& entry, const std::set<RegisterId>& written, bool may_have_two_turns) {
    State state = entry;
    bool needs_two_turns = false;
    for (const RegisterId reg : written) state.registers[ptx::index(reg)] = {Affine::of(symbol(loop, reg))};
    const States after = walk(loop.head, loop.end, std::move(state), &loop);
    loop.steps.clear();
    loop.carried.clear();
    for (const RegisterId reg : kernel_.live_at(loop.head)) {
      if (!written.contains(reg) || !after.contains(loop.head)) continue;
      const Known& next = after.at(loop.head).registers[ptx::index(reg)];
      if (next.bits && !next.object && next.bits->terms == Affine::of(symbol(loop, reg)).terms && width_of(reg) >= 32) {
        loop.steps[reg] = next.bits->constant;
      } else if (const Known& first = entry.registers[ptx::index(reg)];
                 may_have_two_turns && is_number(first) && is_number(next) && width_of(reg) >= 32) {
        loop.steps[reg] = next.bits->plus(*first.bits, -1).constant;
        needs_two_turns = true;
      } else {
        loop.carried.push_back(reg);
      }
    }
    return needs_two_turns;
  }

  struct Count {
    std::optional<Affine> last;
    std::int64_t most = Ranges::kLargest;  ///< that the counter can be

    bool operator==(const Count&) const = default;
  };

  /// From the test that the latest walk found.
  [[nodiscard]] Count count_of(const Loop& loop, const State& entry) const {
    if (!loop.exit || !goes_on_.at(&loop)) return {};
    auto [room, outcomes, width] = *goes_on_.at(&loop);
    std::int64_t step = room.factor(loop.counter());
    // Anything that the loop itself computes has a later atom.
    if (step == 0 || step == INT64_MIN || room.terms.back().atom != loop.counter()) return {};
    room.terms.pop_back();
    // Now the loop goes on while `step * counter` is one of `outcomes` to `room`.
    if (step > 0) {
      room = room.times(-1);
    } else {
      step = -step;
      outcomes = (outcomes & ptx::kEqual) | ((outcomes & ptx::kLess) != 0 ? ptx::kGreater : 0) |
                 ((outcomes & ptx::kGreater) != 0 ? ptx::kLess : 0);
    }
    const bool must_meet = outcomes == (ptx::kLess | ptx::kGreater);
    if (!must_meet && outcomes != ptx::kLess && outcomes != (ptx::kLess | ptx::kEqual)) return {};
    if (must_meet && room.constant % step != 0) return {};
    if (!must_meet) room = room.plus(outcomes == ptx::kLess ? step - 1 : step);

    const Ranges& ranges = outline_.ranges;
    const Wide most = std::max<Wide>(floor_divide(ranges.highest(room), step), 0);
    if (most >= Ranges::kLargest || ranges.highest(room) >= Wide{1} << (width - 1)) return {};
    const std::optional<Affine> last = room.over(step);
    const auto shows_it = [&, &left = room](const Affine& fact) {
      return ranges.lowest(last->plus(fact, -1)) >= 0 || ranges.lowest(left.plus(fact, -1)) >= 0;
    };
    if (last && (ranges.lowest(*last) >= 0 || std::ranges::any_of(entry.facts, shows_it)))
      return {last, static_cast<std::int64_t>(most)};
    // It takes one turn whatever its test says.
    return must_meet ? Count{}
                     : Count{most == 0 ? std::optional(Affine()) : std::nullopt, static_cast<std::int64_t>(most)};
  }

  States walk_loop(Loop& loop, const State& entry, bool may_have_two_turns = true) {
    std::set<RegisterId> written;
    for (std::uint32_t at = loop.head; at < loop.end; ++at)
      written.insert(accesses_.writes(at).begin(), accesses_.writes(at).end());
    const bool needs_two_turns = find_steps(loop, entry, written, may_have_two_turns);

    State any_turn = entry;
    for (const RegisterId reg : written) {
      Known& known = any_turn.registers[ptx::index(reg)];
      if (!loop.steps.contains(reg)) known = {.is_from_memory = true};
      known.low_word.reset();
      if (known.bits) known.bits = known.bits->plus(Affine::of(loop.counter()), loop.steps[reg]);
    }
    const auto walk_turns = [&](const Count& count) {
      Ranges::Range range{0, count.most};
      if (count.last && !count.last->is_constant()) range.ceilings = {*count.last};
      outline_.ranges.set(loop.counter(), std::move(range));
      goes_on_[&loop].reset();
      return walk(loop.head, loop.end, any_turn, &loop);
    };
    walk_turns({.most = 0});
    Count count = count_of(loop, entry);
    States left = walk_turns(count);
    if (count != Count{} && count_of(loop, entry) != count) left = walk_turns(count = {});

    if (needs_two_turns && count.most > 1) return walk_loop(loop, entry, false);

    loop.last = count.last;
    loop.most_turns = count.most + 1;
    loop.results.clear();
    left.erase(loop.head);
    for (auto& [position, state] : left) {
      for (const RegisterId reg : kernel_.live_at(position)) {
        if (!written.contains(reg)) continue;
        loop.results.push_back(reg);
        std::optional<Affine>& bits = state.registers[ptx::index(reg)].bits;
        if (bits && count.last) bits = bits->with(loop.counter(), *count.last).wrapped(std::min(width_of(reg), 64U));
      }
    }
    return left;
  }

  const ptx::Kernel& kernel_;
  ptx::Accesses accesses_;
  std::span<const Argument> arguments_;
  std::span<const Tensor> tensors_;
  const std::vector<bool>& untouched_;
  const Budget& budget_;
  Outline outline_;
  std::map<const Loop*, std::optional<Test>> goes_on_;  ///< at its exit, in the latest walk
};

}  // namespace

bool calls(const Instruction& instruction, std::string_view function) {
  return instruction.opcode == Opcode::call && instruction.operands.at(1).name == function;
}

std::optional<Outline> outline_of(const ptx::Kernel& kernel, std::span<const Argument> arguments,
                                  std::span<const Tensor> tensors, const std::vector<bool>& untouched,
                                  const Budget& budget) {
  std::optional<std::vector<Loop>> loops = find_loops(kernel);
  if (!loops) return std::nullopt;
  return Walker(kernel, arguments, tensors, untouched, budget).run(std::move(*loops));
}

}  // namespace kerneq::plain
