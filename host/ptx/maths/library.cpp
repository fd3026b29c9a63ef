#include "ptx/maths/library.h"

#include <algorithm>
#include <limits>
#include <map>

#include "ptx/instruction.h"
#include "ptx/link/edits.h"
#include "ptx/link/passes.h"
#include "ptx/maths/guesses.h"
#include "ptx/maths/meaning.h"
#include "ptx/maths/sweep.h"

namespace kerneq::ptx::maths {
namespace {

using Code = std::vector<Instruction>;

constexpr unsigned most_later_steps = 4;

class Rewriter {
 public:
  Rewriter(Kernel& kernel, const Module& compiled, const Budget& budget)
      : kernel_(kernel),
        dataflow_(kernel, budget),
        liveness_(kernel, budget),
        numbering_(number_values(kernel, dataflow_, liveness_, values_, budget)) {
    const Value end = values_.end();
    models_ = likely_models(compiled, kernel, values_, budget);
    calls_ = guess_calls(models_, numbering_, end, values_, budget);
    for (const Site& site : numbering_.sites) sites_[site.value.plain()].push_back(&site);
  }

  /// Whether it found anything.
  bool run() {
    for (const Site& site : numbering_.sites) {
      if (!site.is_before) rewrite(site);
    }
    for (const Merge& merge : numbering_.merges) rewrite(merge);
    if (changes_.empty() && detours_.empty()) return false;
    apply();
    return true;
  }

 private:
  struct Change {
    Code before;
    std::optional<Code> instead;
    Code after;
  };

  Operand new_register(unsigned bits) { return add_register(kernel_, "maths", bits); }
  static std::string typed(std::string_view opcode, unsigned bits) {
    return std::string(opcode) + (bits == 32 ? ".f32" : ".f64");
  }

  [[nodiscard]] Operand literal(Value value) const {
    return {.kind = values_[value].bits == 32 ? Operand::Kind::float32 : Operand::Kind::float64,
            .value = static_cast<std::int64_t>(*values_.as_constant(value))};
  }

  /// A place that has the value or its negation, and that every path to `position` passes.
  [[nodiscard]] const Site* site_of(Value value, std::uint32_t position) const {
    const auto found = sites_.find(value.plain());
    if (found == sites_.end()) return nullptr;
    const auto site = std::ranges::find_if(found->second, [&](const Site* at) {
      return (at->is_before && at->position == position) || dataflow_.strictly_dominates(at->position, position);
    });
    return site != found->second.end() ? *site : nullptr;
  }

  /// The function may overwrite its argument's register, so the argument is copied where it is made.
  Operand argument(Value value, std::uint32_t position) {
    if (values_.as_constant(value)) return literal(value);
    const Site& site = *site_of(value, position);
    const unsigned bits = values_[value].bits;
    Operand copy = new_register(bits);
    Change& change = changes_[site.position];
    (site.is_before ? change.before : change.after)
        .push_back(make_instruction(typed(site.value == value ? "mov" : "neg", bits),
                                    {copy, register_operand(site.reg)}, kernel_.code[site.position].location));
    return copy;
  }

  void mark_harmless(Value result, const Call& call) {
    Sources ends = call.arguments;
    ends.insert(ends.end(), call.scratch.begin(), call.scratch.end());
    const auto array = call.scratch.size() != 2 ? std::nullopt : variable_at(values_, call.scratch[1]);
    for (const Value part : cone_of(values_, result, ends)) harmless_.emplace(part, array);
  }

  /// Code for `position` that puts the value into `target`, or none if it is not a function's result or its negation.
  Code compute(Value value, const Operand& target, std::uint32_t position) {
    const auto is_at_hand = [&](Value from) { return values_.as_constant(from) || site_of(from, position) != nullptr; };
    for (const Value result : {value, value.flipped()}) {
      const auto found = calls_.find(result);
      if (found == calls_.end()) continue;
      const auto call = std::ranges::find_if(
          found->second, [&](const Call& c) { return std::ranges::all_of(c.arguments, is_at_hand); });
      if (call == found->second.end()) continue;
      mark_harmless(result, *call);
      Operand arguments = compound_operand(Operand::Kind::list, {});
      for (const Value from : call->arguments) arguments.elements.push_back(argument(from, position));
      const std::uint32_t location = kernel_.code[position].location;
      Code code = {make_instruction(
          "call", {compound_operand(Operand::Kind::list, {target}), function_operand(call->model->symbol), arguments},
          location)};
      code[0].is_harmless = true;
      if (result != value)
        code.push_back(make_instruction(typed("neg", values_[value].bits), {target, target}, location));
      return code;
    }
    return {};
  }

  [[nodiscard]] bool is_result(Value value) const { return calls_.contains(value) || calls_.contains(value.flipped()); }

  /// A function's last product may have been fused with the sum that follows it.
  Code split_product(const Instruction& fused, std::uint32_t position) {
    const Sources& sources = numbering_.sources[position];
    const unsigned bits = dataflow_.bits(fused.operands[0]);
    if (sources.size() != 3 || !modifiers_over_reals(fused).empty() ||
        fused.type() != float_type(bits == 32 ? Type::f32 : Type::f64))
      return {};
    const Value product = values_.make(Op::fmul, bits, {sources[0], sources[1]});
    if (!is_result(product)) return {};
    const Operand result = new_register(bits);
    Code code = compute(product, result, position);
    if (!code.empty())
      code.push_back(
          make_instruction(typed("add", bits), {fused.operands[0], result, fused.operands[3]}, fused.location));
    return code;
  }

  /// If a function ends by selecting a constant, the steps that follow it with other constants may have been moved
  /// before the select: 2·select(p, 1, v) becomes select(p, 2, 2·v).
  Code undo_sinking(const Instruction& select, std::uint32_t position) {
    const Sources& arms = numbering_.sources[position];
    if (arms.size() != 3) return {};
    const std::size_t varying = values_.as_constant(arms[0]) ? 1 : 0;
    if (!values_.as_constant(arms[1 - varying])) return {};
    const Value is_special = arms[2].flipped(varying == 0);
    Code later;
    Operand hole = select.operands[0];
    std::optional<std::uint32_t> at = dataflow_.origin(select.operands[1 + varying], position);
    while (at && later.size() < most_later_steps && is_pure(kernel_.code[*at]) && kernel_.code[*at].type().is_float()) {
      const Sources& sources = numbering_.sources[*at];
      const auto is_variable = [&](Value source) { return !values_.as_constant(source); };
      if (std::ranges::count_if(sources, is_variable) != 1) break;
      const auto input = static_cast<std::size_t>(std::ranges::find_if(sources, is_variable) - sources.begin());
      const unsigned bits = values_[sources[input]].bits;
      if (bits != 32 && bits != 64) break;

      Instruction step = kernel_.code[*at];
      step.operands[0] = hole;
      for (std::size_t i = 0; i < sources.size(); ++i)
        step.operands[1 + i] = i == input ? new_register(bits) : literal(sources[i]);
      hole = step.operands[1 + input];
      later.insert(later.begin(), std::move(step));
      constexpr double infinity = std::numeric_limits<double>::infinity();
      for (const double number : {0.0, 1.0, -1.0, infinity, -infinity}) {
        const Value special = values_.constant(bits, encode_float(bits, number));
        const Value whole = values_.choose(is_special, special, sources[input]);
        Substitution there = {{sources[input].plain(), special.flipped(sources[input].is_flipped())}};
        if (!is_result(whole) || values_.substitute(arms[varying], there) != arms[1 - varying]) continue;
        Code code = compute(whole, hole, position);
        if (!code.empty()) code.insert(code.end(), later.begin(), later.end());
        return code;
      }
      at = dataflow_.origin(kernel_.code[*at].operands[1 + input], *at);
    }
    return {};
  }

  void rewrite(const Site& site) {
    const Instruction& last = kernel_.code[site.position];
    if (!is_pure(last) || dataflow_.is_copy(site.position) || dataflow_.bits(last.operands[0]) == 0) return;
    Code code = compute(site.value, last.operands[0], site.position);
    if (code.empty() && !last.guard && last.opcode == Opcode::fma) code = split_product(last, site.position);
    if (code.empty() && !last.guard && last.opcode == Opcode::selp) code = undo_sinking(last, site.position);
    if (!code.empty()) changes_[site.position].instead = std::move(code);
  }

  /// The paths from the fork get a block of their own before the join, which may have others.
  void rewrite(const Merge& merge) {
    const std::vector<Block>& blocks = liveness_.graph().blocks;
    const std::uint32_t branch = blocks[merge.fork].end - 1;
    const Code code = compute(merge.value, register_operand(merge.reg), branch);
    if (code.empty()) return;
    Code& detour = detours_[{merge.fork, merge.join}];
    detour.insert(detour.end(), code.begin(), code.end());
  }

  void add_detour(std::uint32_t fork, std::uint32_t join, const Code& detour) {
    const std::vector<Block>& blocks = liveness_.graph().blocks;
    const std::uint32_t location = detour[0].location;
    const Operand start = label_operand(kernel_.code.size());
    for (const std::uint32_t from : blocks[join].predecessors) {
      const std::uint32_t last = blocks[from].end - 1;
      if (from >= join || (from != fork && !dataflow_.strictly_dominates(blocks[fork].begin, last))) continue;
      for_each_operand(kernel_.code[last], Operand::Kind::label, [&](Operand& label) {
        if (label.value == blocks[join].begin) label = start;
      });
      if (from + 1 == join && falls_through(kernel_.code[last]))
        changes_[last].after.push_back(make_instruction("bra", {start}, location));
    }
    kernel_.code.insert(kernel_.code.end(), detour.begin(), detour.end());
    kernel_.code.push_back(make_instruction("bra", {label_operand(blocks[join].begin)}, location));
  }

  void apply() {
    for (const auto& [position, effect] : numbering_.effects) {
      const auto found = harmless_.find(effect.plain());
      Instruction& instruction = kernel_.code[position];
      if (found == harmless_.end() || (instruction.opcode == Opcode::st && !found->second)) continue;
      instruction.is_harmless = true;
      if (instruction.opcode == Opcode::st) instruction.operands.push_back(variable_operand(*found->second));
    }
    for (const auto& [ends, detour] : detours_) add_detour(ends.first, ends.second, detour);
    Edits edits;
    for (auto& [position, change] : changes_) {
      Code code = std::move(change.before);
      const Code middle = change.instead.value_or(Code{kernel_.code[position]});
      code.insert(code.end(), middle.begin(), middle.end());
      code.insert(code.end(), change.after.begin(), change.after.end());
      edits.replace(position, std::move(code));
    }
    std::move(edits).apply(kernel_.code);
  }

  Kernel& kernel_;
  Dataflow dataflow_;
  Liveness liveness_;
  Values values_;
  Numbering numbering_;
  std::vector<Model> models_;
  Calls calls_;
  absl::flat_hash_map<Value, std::vector<const Site*>> sites_;
  absl::flat_hash_map<Value, std::optional<VariableId>> harmless_;  ///< the parts of calls, each with its local array
  std::map<std::uint32_t, Change> changes_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Code> detours_;  ///< by fork and join
};

}  // namespace

void recognise_library(Kernel& kernel, const ModelLoader& load, const Budget& budget) {
  if (!load || !may_inline_library(kernel)) return;
  const bool flushes_to_zero = std::ranges::any_of(kernel.code, [](const Instruction& instruction) {
    return instruction.opcode == Opcode::fma && instruction.has(Modifier::ftz);
  });
  const Module* compiled = load(flushes_to_zero);
  if (compiled == nullptr || !Rewriter(kernel, *compiled, budget).run()) return;
  order_blocks(kernel, budget);
  sweep(kernel, budget);
}

}  // namespace kerneq::ptx::maths
