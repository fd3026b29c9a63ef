#include "plain/grids.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "ptx/instruction.h"
#include "ptx/link/edits.h"
#include "ptx/link/liveness.h"
#include "ptx/link/passes.h"

namespace kerneq::plain {
namespace {

using ptx::integer_operand;

constexpr std::int64_t kMostAlongYAndZ = 65535;
/// A CTA that is run costs time for each thread, and any other costs a little. So blocks grow only beyond this many.
constexpr std::int64_t kManyCtas = 1 << 14;
constexpr std::int64_t kMostThreads = 256;

class GridWriter {
 public:
  GridWriter(const Body& body, const Part& part) : body_(body), part_(part), kernel_(body.kernel) {}

  ptx::Kernel write(Launch& launch, const Budget& budget) {
    ptx::Edits edits;
    for (std::uint32_t at = 0; at < kernel_.code.size(); ++at) {
      location_ = kernel_.code[at].location;
      if (at == 0) start_thread(launch);
      for (const Loop* loop : part_.parallel) {
        if (loop->head == at) start_turn(*loop);
      }
      if (part_.slice.has_position[at]) keep(at);
      if (at + 1 == kernel_.code.size()) {
        store_accumulators();
        add("exit", {});
      }
      edits.replace(at, std::exchange(made_, {}));
    }
    std::move(edits).apply(kernel_.code);
    relink(kernel_, budget);
    return std::move(kernel_);
  }

 private:
  /// An element that is kept in a register, from its first use until the thread ends.
  struct Accumulator {
    ptx::Operand value;
    ptx::Operand address;
    ptx::Operand is_loaded;
    ptx::Operand is_changed;
    std::uint32_t store = 0;  ///< any one of its stores
  };

  void add(std::string_view spelling, std::vector<ptx::Operand> operands) {
    made_.push_back(ptx::make_instruction(spelling, std::move(operands), location_));
  }
  ptx::Operand value(std::string_view spelling, std::vector<ptx::Operand> sources, unsigned width = 64) {
    sources.insert(sources.begin(), ptx::add_register(kernel_, "%turn", width));
    add(spelling, sources);
    return sources[0];
  }
  ptx::Operand special(std::string_view name) {
    return value("cvt.u64.u32", {value("mov.u32", {ptx::special_operand(name)}, 32)});
  }
  void leave_if_above(const ptx::Operand& counter, const ptx::Operand& last) {
    const ptx::Operand is_above = value("setp.gt.s64", {counter, last}, 1);
    add("exit", {});
    made_.back().guard = is_above;
  }

  /// The loops from the innermost. The first is to go over threads, so it should not be a side of a triangle, which
  /// would cut each CTA in another place.
  [[nodiscard]] std::vector<const Loop*> loops_by_axis() const {
    std::vector<const Loop*> loops(part_.parallel.rbegin(), part_.parallel.rend());
    const auto first = std::ranges::find_if(loops, [&](const Loop* loop) {
      const auto bounds = [&](const Loop* other) { return other->last.value().factor(loop->counter()) != 0; };
      return loop->last.value().is_constant() && std::ranges::none_of(part_.parallel, bounds);
    });
    if (first != loops.end()) std::rotate(loops.begin(), first, first + 1);
    return loops;
  }

  /// One loop goes along x and over the threads. The others fill y, z and then x, as digits.
  void count_turns(Launch& launch) {
    const std::vector<const Loop*> loops = loops_by_axis();
    std::int64_t turns = 1;
    for (const Loop* loop : part_.parallel) turns *= loop->most_turns;
    const Loop& inner = *loops.front();
    const auto wanted = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(turns / kManyCtas)));
    // Where a thread's own loops vary in length, many CTAs will be run.
    const bool varies = std::ranges::any_of(body_.outline.loops, [&](const Loop& loop) {
      return part_.slice.has_position[loop.end - 1] && std::ranges::count(part_.parallel, &loop) == 0 &&
             !(loop.last && loop.last->is_constant());
    });
    const std::int64_t threads = std::min({wanted, varies ? 1 : kMostThreads, inner.most_turns});
    std::array<std::int64_t, 3> grid{(inner.most_turns - 1) / threads + 1, 1, 1};
    struct Digit {
      const Loop* loop;
      std::int64_t unit;
      std::int64_t count;
    };
    std::array<std::vector<Digit>, 3> digits{{{{&inner, 1, grid[0]}}}};
    for (auto loop = loops.begin() + 1; loop != loops.end(); ++loop) {
      const std::int64_t count = (*loop)->most_turns;
      const std::size_t axis = digits[1].empty() && count <= kMostAlongYAndZ ? 1
                               : grid[2] * count <= kMostAlongYAndZ          ? 2
                                                                             : 0;
      digits.at(axis).push_back({*loop, grid.at(axis), count});
      grid.at(axis) *= count;
    }
    if (grid[0] > INT32_MAX) throw Undecided(fmt::format("the loops of {} have too many turns", kernel_.name));
    launch.block = {static_cast<std::uint32_t>(threads), 1, 1};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      launch.grid.at(axis) = static_cast<std::uint32_t>(grid.at(axis));
      for (const auto& [loop, unit, count] : digits.at(axis)) {
        ptx::Operand digit = special(fmt::format("%ctaid.{}", "xyz"[axis]));
        if (unit > 1) digit = value("div.u64", {digit, integer_operand(unit)});
        if (unit * count < grid.at(axis)) digit = value("rem.u64", {digit, integer_operand(count)});
        counters_[loop->counter()] = digit;
      }
    }
    ptx::Operand& counter = counters_[inner.counter()];
    counter = value("mad.lo.s64", {counter, integer_operand(threads), special("%tid.x")});
    if (inner.most_turns % threads != 0) leave_if_above(counter, integer_operand(inner.most_turns - 1));
  }

  void start_thread(Launch& launch) {
    if (!part_.parallel.empty()) count_turns(launch);
    for (const Positions& uses : part_.accumulators) {
      accumulators_.push_back({ptx::add_register(kernel_, "%element", body_.kernel.code[uses[0]].type().width),
                               value("mov.u64", {integer_operand(0)}), value("mov.pred", {integer_operand(0)}, 1),
                               value("mov.pred", {integer_operand(0)}, 1),
                               *std::ranges::find_if(uses, [&](std::uint32_t at) { return body_.is_store(at); })});
    }
  }

  void use_accumulator(std::uint32_t at, const Accumulator& accumulator) {
    const ptx::Instruction& access = body_.kernel.code[at];
    const std::string move = "mov." + name_of(access.type());
    if (body_.is_store(at)) {
      const ptx::Operand& place = access.operands[0];
      add(move, {accumulator.value, access.operands[1]});
      add("add.s64", {accumulator.address, place.elements.at(0), integer_operand(place.value)});
      add("mov.pred", {accumulator.is_changed, integer_operand(1)});
    } else {
      ptx::Instruction& load = made_.emplace_back(access);
      load.operands[0] = accumulator.value;
      load.guard.emplace(accumulator.is_loaded).negated = true;
      add(move, {access.operands[0], accumulator.value});
    }
    add("mov.pred", {accumulator.is_loaded, integer_operand(1)});
  }

  void store_accumulators() {
    for (const Accumulator& accumulator : accumulators_) {
      ptx::Instruction& store = made_.emplace_back(body_.kernel.code[accumulator.store]);
      store.operands = {ptx::compound_operand(ptx::Operand::Kind::address, {accumulator.address}), accumulator.value};
      store.guard = accumulator.is_changed;
    }
  }

  void start_turn(const Loop& loop) {
    const ptx::Operand& counter = counters_.at(loop.counter());
    if (const Affine& last = loop.last.value(); !last.is_constant()) {
      ptx::Operand sum = integer_operand(last.constant);
      for (const auto& [atom, factor] : last.terms)
        sum = value("mad.lo.s64", {counters_.at(atom), integer_operand(factor), sum});
      leave_if_above(counter, sum);
    }
    for (const auto& [reg, step] : loop.steps) {
      if (!part_.slice.reads_register[ptx::index(reg)]) continue;
      const unsigned width = kernel_.registers[ptx::index(reg)].bits;
      const ptx::Operand turn = width == 64 ? counter : value("cvt.u32.u64", {counter}, width);
      const ptx::Operand gained = value(fmt::format("mul.lo.s{}", width), {turn, integer_operand(step)}, width);
      add(fmt::format("add.s{}", width), {ptx::register_operand(reg), ptx::register_operand(reg), gained});
    }
  }

  void add_atomically(const Update& update) {
    const ptx::Instruction& sum = body_.kernel.code[update.sum];
    const ptx::Instruction& store = body_.kernel.code[update.store];
    const ptx::OperandType type = sum.type();
    const bool loads_first = sum.operands[1].kind == ptx::Operand::Kind::reg &&
                             sum.operands[1].reg == body_.kernel.code[update.load].operands[0].reg;
    ptx::Operand addend = sum.operands[loads_first ? 2 : 1];
    location_ = store.location;
    if (sum.opcode == ptx::Opcode::sub) addend = value("neg." + name_of(type), {addend}, type.width);
    add(fmt::format("red{}.add.{}", store.space() ? ".global" : "",
                    name_of(type.is_float() ? type : ptx::integer_type(false, type.width))),
        {store.operands[0], addend});
  }

  void keep(std::uint32_t at) {
    for (const Update& update : part_.atomics) {
      if (at == update.sum) add_atomically(update);
      if (at == update.load || at == update.sum || at == update.store) return;
    }
    for (std::size_t i = 0; i < accumulators_.size(); ++i) {
      if (std::ranges::count(part_.accumulators[i], at) > 0) return use_accumulator(at, accumulators_[i]);
    }
    ptx::Instruction instruction = body_.kernel.code[at];
    if (instruction.opcode == ptx::Opcode::exit) store_accumulators();
    if (instruction.opcode == ptx::Opcode::bra && body_.outline.findings[at].guard) instruction.guard.reset();
    for (const Loop* loop : part_.parallel) {
      const std::uint32_t exit = loop->exit.value();
      if (at + 1 == loop->end && at == exit) return;
      if (at + 1 == loop->end) instruction.operands = body_.kernel.code[exit].operands;
      // The last turn alone leaves out what follows the exit.
      const auto follows = [&](std::uint32_t effect) { return effect > exit && effect < loop->end; };
      if (at == exit && std::ranges::none_of(part_.effects, follows)) instruction.guard.reset();
    }
    made_.push_back(std::move(instruction));
  }

  const Body& body_;
  const Part& part_;
  ptx::Kernel kernel_;
  std::vector<ptx::Instruction> made_;
  std::uint32_t location_ = 0;
  std::map<Atom, ptx::Operand> counters_;
  std::vector<Accumulator> accumulators_;
};

}  // namespace

ptx::Kernel kernel_of(const Body& body, const Part& part, Launch& launch, const Budget& budget) {
  return GridWriter(body, part).write(launch, budget);
}

void relink(ptx::Kernel& kernel, const Budget& budget) {
  ptx::order_blocks(kernel, budget);
  ptx::remove_dead_code(kernel, budget);
  ptx::remove_unused_names(kernel);
  kernel.liveness = std::make_shared<const ptx::Liveness>(kernel, budget);
  kernel.liveness->mark_dead_results(kernel);
  kernel.slots = 0;
  ptx::allocate_slots(kernel, budget);
}

}  // namespace kerneq::plain
