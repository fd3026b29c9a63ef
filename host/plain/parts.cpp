#include "plain/parts.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "plain/dependence.h"
#include "ptx/instruction.h"

namespace kerneq::plain {
namespace {

using Loops = std::vector<const Loop*>;

/// A thread's instructions. With fewer, nothing more is tried.
constexpr double kLittleWork = 1 << 16;
constexpr double kMuchWork = 1 << 24;
/// More parts, or atomics, must save this factor.
constexpr double kLeastGain = 4;
/// A grid has at most 2^31 - 1 CTAs.
constexpr double kMostTurns = 0x1p38;

bool has_loop(const Loops& loops, const Loop* loop) { return std::ranges::count(loops, loop) > 0; }

/// Whether it is one number for each thread.
bool is_of_grid(const Affine& number, const Part& part) {
  return std::ranges::all_of(number.terms, [&](const Affine::Term& term) {
    return std::ranges::count(part.parallel, term.atom, &Loop::counter) > 0;
  });
}

double total_work(std::span<const Part> parts) {
  return std::accumulate(parts.begin(), parts.end(), 0.0, [](double sum, const Part& part) { return sum + part.work; });
}

class Planner {
 public:
  Planner(const Body& body, bool may_presume) : body_(body), code_(body.kernel.code), may_presume_(may_presume) {}

  /// The outermost loops become parts. Neighbours are joined where neither is parallel, or where they must be.
  std::vector<Part> run() {
    std::vector<Positions> groups;
    bool follows_sequential = false;
    for (Positions& nest : by_loop(body_.effects(), 0)) {
      const std::vector<Part> parts = best(nest);
      const bool is_sequential = parts.size() == 1 && parts[0].parallel.empty();
      if (!is_sequential || !follows_sequential) groups.emplace_back();
      follows_sequential = is_sequential;
      groups.back().insert(groups.back().end(), nest.begin(), nest.end());
      while (groups.size() > 1 && !keeps_order(groups, {})) {
        groups.rbegin()[1].insert(groups.rbegin()[1].end(), groups.back().begin(), groups.back().end());
        groups.pop_back();
        follows_sequential = true;
      }
    }
    return best_of_each(groups);
  }

 private:
  /// The loads and stores of a slice, by their objects.
  [[nodiscard]] std::map<Object, Positions> uses_in(const Slice& slice) const {
    std::map<Object, Positions> uses;
    for (std::uint32_t at = 0; at < code_.size(); ++at) {
      if (const auto& object = body_.object_at(at); object && slice.has_position[at]) uses[*object].push_back(at);
    }
    return uses;
  }

  [[nodiscard]] bool has_store(const Positions& uses, const Loop* within = nullptr) const {
    return std::ranges::any_of(
        uses, [&](std::uint32_t at) { return body_.is_store(at) && (within == nullptr || within->contains(at)); });
  }

  /// Runs of effects that are in one loop at this depth, or in none.
  [[nodiscard]] std::vector<Positions> by_loop(const Positions& effects, std::size_t depth) const {
    std::vector<Positions> groups;
    const Loop* previous = nullptr;
    for (const std::uint32_t at : effects) {
      const Loops around = body_.loops_around(at);
      const Loop* loop = depth < around.size() ? around[depth] : nullptr;
      if (std::exchange(previous, loop) != loop || groups.empty()) groups.emplace_back();
      groups.back().push_back(at);
    }
    return groups;
  }

  [[nodiscard]] std::vector<Positions> by_tensor(const Positions& effects) const {
    std::map<std::optional<Object>, Positions> found;
    for (const std::uint32_t at : effects) found[body_.object_at(at)].push_back(at);
    std::vector<Positions> groups;
    groups.reserve(found.size());
    for (auto& [object, stores] : found) groups.push_back(std::move(stores));
    return groups;
  }

  /// Whether, with the groups run one after another, each load sees the stores that it saw. `apart` are loops whose
  /// turns share no memory.
  [[nodiscard]] bool keeps_order(std::span<const Positions> groups, const Loops& apart) const {
    const auto precedes = [&](std::uint32_t first, std::uint32_t second) {
      return first < second && std::ranges::all_of(body_.loops_around(first), [&](const Loop* loop) {
               return !loop->contains(second) || has_loop(apart, loop);
             });
    };
    for (std::size_t reader = 0; reader < groups.size(); ++reader) {
      std::map<Object, Positions> uses = uses_in(body_.slice(groups[reader]));
      for (std::size_t writer = 0; writer < groups.size(); ++writer) {
        for (const std::uint32_t store : groups[writer]) {
          const auto is_in_order = [&](std::uint32_t at) {
            return writer < reader ? precedes(store, at) : precedes(at, store);
          };
          const std::optional<Object>& object = body_.object_at(store);
          if (writer != reader && object && !std::ranges::all_of(uses[*object], is_in_order)) return false;
        }
      }
    }
    return true;
  }

  /// Of the instructions in [begin, end).
  [[nodiscard]] double work_of(const Part& part, std::uint32_t begin, std::uint32_t end) const {
    double work = 0;
    for (std::uint32_t at = begin; at < end; ++at) {
      if (!part.slice.has_position[at]) continue;
      double times = 1;
      for (const Loop* loop : body_.loops_around(at))
        times *= has_loop(part.parallel, loop) ? 1 : static_cast<double>(loop->most_turns);
      work += times;
    }
    return work;
  }

  /// The one instruction of the slice that writes a register, if just one reads it.
  [[nodiscard]] std::optional<std::uint32_t> sole_source(const ptx::Operand& operand, const Slice& slice) const {
    if (operand.kind != ptx::Operand::Kind::reg) return std::nullopt;
    Positions writers;
    std::ptrdiff_t reads = 0;
    for (std::uint32_t at = 0; at < code_.size(); ++at) {
      if (!slice.has_position[at]) continue;
      if (std::ranges::count(body_.accesses.writes(at), operand.reg) > 0) writers.push_back(at);
      reads += std::ranges::count(body_.accesses.reads(at), operand.reg);
    }
    return writers.size() == 1 && reads == 1 ? std::optional(writers[0]) : std::nullopt;
  }

  [[nodiscard]] std::optional<Update> as_update(std::uint32_t load, std::uint32_t store, const Slice& slice) const {
    if (body_.is_store(load) || !body_.is_store(store)) return std::nullopt;
    const auto sum = sole_source(code_[store].operands[1], slice);
    if (!sum || *sum < load || *sum > store || !code_[*sum].is_any({ptx::Opcode::add, ptx::Opcode::sub}))
      return std::nullopt;
    const ptx::Instruction& add = code_[*sum];
    const unsigned width = add.type().width;
    if (!ptx::modifiers_over_reals(add).empty() || add.type().count != 1 || width < 32 ||
        code_[load].type().width != width || code_[store].type().width != width)
      return std::nullopt;
    if (sole_source(add.operands[1], slice) != load &&
        (add.opcode == ptx::Opcode::sub || sole_source(add.operands[2], slice) != load))
      return std::nullopt;
    const ptx::Operand& from = code_[load].operands[1];
    const ptx::Operand& to = code_[store].operands[0];
    const ptx::Operand& base = to.elements.at(0);
    if (base.kind != ptx::Operand::Kind::reg || from.elements.at(0).reg != base.reg || from.value != to.value)
      return std::nullopt;
    // All three must be in one block.
    for (std::uint32_t at = 0; at < code_.size(); ++at) {
      const std::uint32_t target = ptx::branch_target(code_[at]).value_or(0);
      const bool is_between = at >= load && at <= store;
      if ((target > load && target <= store) ||
          (is_between &&
           (code_[at].guard || target != 0 || std::ranges::count(body_.accesses.writes(at), base.reg) > 0)))
        return std::nullopt;
    }
    return Update{load, *sum, store};
  }

  /// None unless all the uses are sums of one type.
  [[nodiscard]] std::vector<Update> as_updates(const Positions& uses, const Slice& slice) const {
    std::vector<Update> updates;
    for (std::size_t i = 0; i < uses.size(); i += 2) {
      const auto update = i + 1 < uses.size() ? as_update(uses[i], uses[i + 1], slice) : std::nullopt;
      if (!update) return {};
      updates.push_back(*update);
      if (code_[update->sum].type() != code_[updates[0].sum].type()) return {};
    }
    return updates;
  }

  [[nodiscard]] bool are_apart_in(const Positions& uses, const Loop& loop, const Loops& outer) const {
    std::vector<Access> accesses;
    for (const std::uint32_t at : uses) {
      const std::optional<Affine>& offset = body_.outline.findings[at].operand.bits;
      if (!offset || !loop.contains(at)) return false;
      accesses.push_back({*offset, code_[at].type().total_width() / 8 * code_[at].vector_size(), body_.is_store(at)});
    }
    // Two accesses that meet are in the same turn of each parallel loop around this one.
    for (const Loop* each : outer) {
      const Affine shared = Affine::of(each->counter()).times(accesses[0].offset.factor(each->counter()));
      for (Access& access : accesses) access.offset = access.offset.plus(shared, -1);
    }
    return are_apart(accesses, loop, body_.outline.ranges);
  }

  /// Whether the uses are stores in the loop at indices that are computed, but not linear, such as `i % n * m + i / n`.
  [[nodiscard]] bool may_be_permutation(const Positions& uses, const Loop& loop) const {
    const auto is_inside = [&](const Affine::Term& term) {
      return term.atom > loop.counter() && std::ranges::count(body_.outline.loops, term.atom, &Loop::counter) == 0;
    };
    return std::ranges::all_of(uses, [&](std::uint32_t at) {
      const Known& address = body_.outline.findings[at].operand;
      return body_.is_store(at) && loop.contains(at) && !address.is_from_memory &&
             (!address.bits || std::ranges::any_of(address.bits->terms, is_inside));
    });
  }

  /// Whether a thread can run any one turn of the loop, as far as registers go.
  [[nodiscard]] bool can_start_anywhere(const Loop& loop, const Part& part) const {
    const auto is_read = [&](ptx::RegisterId reg) { return part.slice.reads_register[ptx::index(reg)]; };

    const bool is_outermost = body_.loops_around(loop.head).size() == 1;
    return loop.last && is_of_grid(*loop.last, part) && std::ranges::none_of(loop.carried, is_read) &&
           (is_outermost || std::ranges::none_of(loop.results, is_read));
  }

  /// Whether every thread would repeat too much of what lies around the loop, such as the sum of its row.
  [[nodiscard]] bool repeats_much(const Loop& loop, const Part& part) const {
    constexpr double kFew = 256;
    double beside = 0;
    const Loop& nest = *body_.loops_around(loop.head).front();
    for (const Loop& other : body_.outline.loops) {
      if (nest.contains(other.head) && !other.contains(loop.head) && !loop.contains(other.head))
        beside = std::max(beside, work_of(part, other.head, other.end));
    }
    return beside > kFew && beside * 4 * kLeastGain > work_of(part, loop.head, loop.end);
  }

  void try_loop(const Loop& loop, const std::map<Object, Positions>& uses, Part& part) const {
    auto turns = static_cast<double>(loop.most_turns);
    for (const Loop* outer : part.parallel) turns *= static_cast<double>(outer->most_turns);
    if (turns > kMostTurns || !can_start_anywhere(loop, part) || repeats_much(loop, part)) return;
    Positions dropped;
    bool is_presumed = false;
    for (const auto& [object, positions] : uses) {
      if (object.kind == Object::Kind::tensor) {
        if (!has_store(positions) || are_apart_in(positions, loop, part.parallel)) continue;
        if (!may_presume_ || !may_be_permutation(positions, loop)) return;
        is_presumed = true;
      } else if (has_store(positions, &loop)) {
        is_presumed = true;
        for (const std::uint32_t at : positions) {
          if (!may_presume_ || (!loop.contains(at) && !body_.is_store(at))) return;
          if (!loop.contains(at) && part.slice.has_position[at]) dropped.push_back(at);
        }
      }
    }
    // Inside a parallel loop, a wrong presumption would cost that too.
    if (!dropped.empty() && !part.parallel.empty()) return;
    // A turn must not take what was stored before the loop for what the turn before it left.
    for (const std::uint32_t at : dropped) part.slice.has_position[at] = false;
    part.is_presumed |= is_presumed;
    part.parallel.push_back(&loop);
  }

  [[nodiscard]] bool is_accumulator(const Positions& uses, const Part& part) const {
    constexpr std::int64_t kFewTurns = 16;
    const auto is_repeated = [&](std::uint32_t at) {
      std::int64_t turns = 1;
      for (const Loop* loop : body_.loops_around(at))
        turns *= has_loop(part.parallel, loop) || turns > kFewTurns ? 1 : loop->most_turns;
      return body_.is_store(at) && turns > kFewTurns;
    };
    const auto is_alike = [&](std::uint32_t at) {
      const std::optional<Affine>& offset = body_.outline.findings[at].operand.bits;
      return offset && is_of_grid(*offset, part) && offset == body_.outline.findings[uses[0]].operand.bits &&
             code_[at].type().width == code_[uses[0]].type().width && !code_[at].guard && body_.has_whole_register(at);
    };
    return std::ranges::any_of(uses, is_repeated) && std::ranges::all_of(uses, is_alike);
  }

  [[nodiscard]] Part part_for(const Positions& effects, bool may_use_atomics) const {
    Part part{effects, body_.slice(effects)};
    std::map<Object, Positions> uses = uses_in(part.slice);
    for (auto& [object, positions] : uses) {
      if (!may_use_atomics || object.kind != Object::Kind::tensor) continue;
      const std::vector<Update> updates = as_updates(positions, part.slice);
      part.atomics.insert(part.atomics.end(), updates.begin(), updates.end());
      if (!updates.empty()) positions.clear();
    }
    for (const Loop* loop : body_.loops_around(effects.back())) {
      // What would end the program may come before the loop, where every thread passes it.
      const auto is_inside = [&](std::uint32_t at) { return loop->contains(at) || !body_.is_store(at); };
      if (std::ranges::all_of(effects, is_inside)) try_loop(*loop, uses, part);
    }
    for (const auto& [object, positions] : uses) {
      if (object.kind == Object::Kind::tensor && is_accumulator(positions, part))
        part.accumulators.push_back(positions);
    }
    part.work = work_of(part, 0, static_cast<std::uint32_t>(code_.size()));
    // Each store at an index from data in a sequential loop may meet all those before it.
    for (const std::uint32_t at : effects) {
      const bool is_atomic = std::ranges::count(part.atomics, at, &Update::store) > 0;
      if (body_.outline.findings[at].operand.is_from_memory && !is_atomic &&
          body_.loops_around(at).size() > part.parallel.size())
        part.work *= kLittleWork;
    }
    return part;
  }

  [[nodiscard]] std::vector<Part> best_of_each(std::span<const Positions> groups) const {
    std::vector<Part> parts;
    for (const Positions& group : groups) std::ranges::move(best(group), std::back_inserter(parts));
    return parts;
  }

  [[nodiscard]] std::vector<Part> best(const Positions& effects) const {
    std::vector<Part> chosen{part_for(effects, false)};
    const auto consider = [&](std::vector<Part> other) {
      if (total_work(other) * kLeastGain < total_work(chosen)) chosen = std::move(other);
    };
    const auto consider_groups = [&](const std::vector<Positions>& groups, const Loops& apart) {
      if (total_work(chosen) > kLittleWork && groups.size() > 1 && keeps_order(groups, apart))
        consider(best_of_each(groups));
    };
    // Only loops that are parallel from the outermost on can be distributed over their bodies.
    const Loops parallel = chosen[0].parallel;
    const Loops around = body_.loops_around(effects.back());
    const bool can_distribute =
        !parallel.empty() && !chosen[0].is_presumed && std::equal(parallel.begin(), parallel.end(), around.begin());
    consider_groups(by_tensor(effects), {});
    if (can_distribute) consider_groups(by_loop(effects, parallel.size()), parallel);
    // Atomics lose the order of a sum, so they come last.
    const auto is_slow = [](const Part& part) { return part.work > kMuchWork && part.accumulators.empty(); };
    if (std::ranges::any_of(chosen, is_slow)) consider({part_for(effects, true)});
    return chosen;
  }

  const Body& body_;
  const std::vector<ptx::Instruction>& code_;
  bool may_presume_;
};

}  // namespace

std::vector<Part> parts_of(const Body& body, bool may_presume) { return Planner(body, may_presume).run(); }

}  // namespace kerneq::plain
