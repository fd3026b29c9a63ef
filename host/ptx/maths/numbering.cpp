#include "ptx/maths/numbering.h"

#include <algorithm>
#include <set>

#include "base/reversed.h"
#include "ptx/instruction.h"
#include "ptx/maths/meaning.h"

namespace kerneq::ptx::maths {
namespace {

constexpr std::size_t most_merged_blocks = 512;
constexpr unsigned most_unrolled_rounds = 8;

class Numberer {
 public:
  Numberer(const Kernel& kernel, const Dataflow& dataflow, const Liveness& liveness, Values& values,
           const Budget& budget)
      : kernel_(kernel),
        dataflow_(dataflow),
        liveness_(liveness),
        blocks_(liveness.graph().blocks),
        values_(values),
        budget_(budget),
        memory_(static_cast<RegisterId>(kernel.registers.size())),
        definitions_(kernel.registers.size() + 1),
        taken_(blocks_.size()),
        unset_(liveness.before(0)) {}

  Numbering run() && {
    out_.sources.resize(kernel_.code.size());
    out_.first_memory = values_.unknown(64);
    define(memory_, out_.first_memory);
    for (const RegisterId reg : unset_) define(reg, out_.unset.emplace_back(values_.unknown(bits(reg))));
    for (; block_ < blocks_.size(); ++block_) {
      std::uint32_t loop_end = 0;
      for (const std::uint32_t from : blocks_[block_].predecessors) {
        if (from < block_) continue;
        if (!dominates(block_, from)) return {};
        loop_end = std::max(loop_end, blocks_[from].end);
      }
      number_block(loop_end);
    }
    return std::move(out_);
  }

 private:
  using State = std::vector<std::pair<RegisterId, Value>>;

  [[nodiscard]] bool dominates(std::uint32_t above, std::uint32_t below) const {
    return above == below || dataflow_.strictly_dominates(blocks_[above].begin, blocks_[below].begin);
  }
  [[nodiscard]] unsigned bits(RegisterId reg) const {
    return reg == memory_ ? 64 : std::clamp(kernel_.registers[index(reg)].bits, 1U, 64U);
  }

  /// At the end of `block`, or of as much of it as has been numbered.
  Value read(RegisterId reg, std::uint32_t block) {
    for (const auto& [where, value] : reversed(definitions_[index(reg)])) {
      if (dominates(where, block)) return value;
    }
    return values_.unknown(bits(reg));
  }
  Value read(RegisterId reg) { return read(reg, block_); }

  void define(RegisterId reg, Value value) {
    const bool fits = values_[value].bits == bits(reg) && (reg == memory_ || kernel_.registers[index(reg)].bits <= 64);
    definitions_[index(reg)].emplace_back(block_, fits ? value : values_.unknown(bits(reg)));
  }

  /// The blocks from which this one is reached without a back edge, latest first, up to the one that dominates it.
  [[nodiscard]] std::vector<std::uint32_t> blocks_before() const {
    std::vector<std::uint32_t> region;
    for (std::set<std::uint32_t> pending = {block_}; region.size() <= most_merged_blocks;) {
      const std::uint32_t block = pending.extract(std::prev(pending.end())).value();
      if (block != block_) region.push_back(block);
      if (block != block_ && pending.empty()) return region;
      for (const std::uint32_t from : blocks_[block].predecessors) {
        if (from < block) pending.insert(from);
      }
    }
    return {};
  }

  Value merge(RegisterId reg, const std::vector<std::uint32_t>& region) {
    absl::flat_hash_map<std::uint32_t, Value> seen_from;
    for (const std::uint32_t block : region) {
      budget_.poll();
      Sources arms;
      for (const std::uint32_t next : blocks_[block].successors) {
        if (next == block_) arms.push_back(read(reg, block));
        if (next > block && seen_from.contains(next)) arms.push_back(seen_from[next]);
      }
      Value value = arms[0];
      if (std::ranges::count(arms, value) != std::ssize(arms)) {
        // A branch that leads further back than the next block is a back edge, and gives no arm.
        value = taken_[block] ? values_.choose(*taken_[block], arms[1], arms[0]) : values_.unknown(bits(reg));
        if (reg != memory_) out_.merges.push_back({value, reg, block, block_});
      }
      seen_from[block] = value;
    }
    return region.empty() ? values_.unknown(bits(reg)) : seen_from[region.back()];
  }

  /// Whether the block only computes.
  bool run_block(bool records_sites) {
    bool is_understood = true;
    Value carry = values_.unknown(32);
    for (std::uint32_t position = blocks_[block_].begin; position < blocks_[block_].end; ++position) {
      budget_.poll();
      const Instruction& instruction = kernel_.code[position];
      std::optional<Value> guard;
      if (instruction.guard) guard = read(instruction.guard->reg).flipped(instruction.guard->negated);
      if (instruction.opcode == Opcode::bra) {
        taken_[block_] = guard;
        continue;
      }
      const Value memory = read(memory_);
      const Meaning meaning =
          meaning_of(instruction, kernel_, values_, {memory, carry}, [&](RegisterId reg) { return read(reg); });
      const auto write = [&](RegisterId reg, Value value) {
        define(reg, guard ? values_.choose(*guard, value, read(reg)) : value);
        if (records_sites && reg != memory_) out_.sites.push_back({read(reg), reg, position});
      };
      // Whether such a load is from a table shows only once the loop's first addresses are put in.
      is_understood = is_understood &&
                      (meaning.is_understood || (instruction.opcode == Opcode::ld && instruction.has(Modifier::nc)));
      carry = guard ? values_.unknown(32) : meaning.after.carry;
      if (meaning.after.memory != memory) write(memory_, meaning.after.memory);
      if (records_sites) out_.sources[position] = meaning.sources;
      if (meaning.is_understood && (instruction.opcode == Opcode::ld || instruction.opcode == Opcode::st))
        out_.effects[position] = meaning.results.empty() ? meaning.after.memory : meaning.results[0];
      if (first_operand(instruction) == FirstOperand::read) continue;
      std::size_t at = 0;
      for_each_part(instruction.operands[0], [&](const Operand& part) {
        if (part.kind == Operand::Kind::reg)
          write(part.reg, at < meaning.results.size() ? meaning.results[at] : values_.unknown(bits(part.reg)));
        if (part.elements.empty()) ++at;
      });
    }
    return is_understood;
  }

  void number_block(std::uint32_t loop_end) {
    const Block& block = blocks_[block_];
    const bool is_join = std::ranges::count_if(block.predecessors, [&](auto from) { return from < block_; }) > 1;
    const std::vector<std::uint32_t> region = is_join ? blocks_before() : std::vector<std::uint32_t>();
    std::vector<RegisterId> live = liveness_.before(block.begin);
    live.push_back(memory_);
    const bool follows_loop = std::ranges::any_of(block.predecessors, [&](auto from) { return is_summarised(from); });
    State entry;
    for (const RegisterId reg : is_join || loop_end != 0 || follows_loop ? live : std::vector<RegisterId>()) {
      const Value above = read(reg);
      Value value = is_join ? merge(reg, region) : above;
      if (loop_end != 0 && (reg == memory_ || dataflow_.is_written_in(reg, block.begin, loop_end))) {
        entry.emplace_back(reg, value);
        value = values_.unknown(bits(reg));
        if (std::ranges::binary_search(unset_, reg)) out_.unset.push_back(value);
      }
      if (value != above) define(reg, value);
      if (reg != memory_ && (value != above || follows_loop)) out_.sites.push_back({value, reg, block.begin, true});
    }
    const Value memory = read(memory_);
    if (run_block(true) && loop_end == block.end && taken_[block_]) summarise(entry, read(memory_) != memory);
  }

  [[nodiscard]] bool is_summarised(std::uint32_t block) const { return summarised_.contains(block); }

  void summarise(State entry, bool stores) {
    const Block& block = blocks_[block_];
    summarised_.insert(block_);
    for (const auto& [reg, value] : entry) define(reg, value);
    // Registers in the order of their first reads, which does not depend on their names.
    std::vector<RegisterId> order;
    for (std::uint32_t position = block.begin; position < block.end; ++position) {
      for (const RegisterId reg : liveness_.accesses().reads(position)) order.push_back(reg);
    }
    if (stores) {
      Scratch& scratch = out_.scratches.emplace_back(Scratch{read(memory_)});
      for (const RegisterId reg : order) scratch.inputs.push_back(read(reg));
    }
    for (unsigned round = 0; round < most_unrolled_rounds; ++round) {
      run_block(false);
      const auto repeats = values_.as_constant(*taken_[block_]);
      if (!repeats) break;
      out_.effects[block.end - 1] = read(memory_);
      if (*repeats == 0) return;
    }

    if (!stores) {
      define(memory_, entry.back().second);
      entry.pop_back();
    }
    std::ranges::stable_sort(entry, {}, [&](const auto& held) { return std::ranges::find(order, held.first); });
    for (std::size_t at = 0; at < entry.size(); ++at)
      define(entry[at].first, values_.make({Op::carried, bits(entry[at].first), {entry[at].second}, at}));
    run_block(false);
    Sources steps = {*taken_[block_]};
    for (const auto& held : entry) steps.push_back(read(held.first));
    const Value loop = values_.make(Op::loop, 64, steps);
    out_.effects[block.end - 1] = loop;
    std::vector<RegisterId> results = liveness_.after_block(block_);
    std::erase_if(results, [&](RegisterId reg) { return !dataflow_.is_written_in(reg, block.begin, block.end); });
    if (stores) results.push_back(memory_);
    for (const RegisterId reg : results) define(reg, values_.make(Op::after, bits(reg), {loop, read(reg)}));
  }

  const Kernel& kernel_;
  const Dataflow& dataflow_;
  const Liveness& liveness_;
  const std::vector<Block>& blocks_;
  Values& values_;
  const Budget& budget_;
  RegisterId memory_;  ///< local memory is numbered as one more register
  std::vector<std::vector<std::pair<std::uint32_t, Value>>> definitions_;  ///< each with its block
  std::vector<std::optional<Value>> taken_;                                ///< when each block's branch is
  std::vector<RegisterId> unset_;
  std::set<std::uint32_t> summarised_;
  std::uint32_t block_ = 0;
  Numbering out_;
};

}  // namespace

Numbering number_values(const Kernel& kernel, const Dataflow& dataflow, const Liveness& liveness, Values& values,
                        const Budget& budget) {
  return Numberer(kernel, dataflow, liveness, values, budget).run();
}

}  // namespace kerneq::ptx::maths
