#include "decide/literals/jumps.h"

#include <algorithm>

#include "decide/prove/finiteness.h"
#include "term/ops.h"
#include "term/walk.h"

namespace kerneq::literals {
namespace {

using term::Op;
using term::TermId;

constexpr std::uint64_t kStepsForArms = 20'000;

bool is_step(Op op) {
  return op == Op::floor || op == Op::rint || op == Op::round || op == Op::to_signed || op == Op::to_unsigned;
}

bool compares_reals(Op op) { return term::family_of(op) == term::Family::real_comparison; }

/// The term with `value` for `part` in the nodes nearest to it: the same function wherever those two are equal.
class NearTheTop {
 public:
  NearTheTop(term::Store& store, TermId part, TermId value) : store_(store), part_(part), images_{{part, value}} {}

  TermId operator()(TermId term) {
    constexpr unsigned kMostNodes = 64;
    if (const auto found = images_.find(term); found != images_.end()) return found->second;
    const bool is_older = term.is_variable() || (!part_.is_variable() && term.index() < part_.index());
    if (is_older || store_.op(term) == Op::constant || ++nodes_ > kMostNodes) return term;
    const TermId image = prove::with_operands(store_, term, [this](TermId operand) { return (*this)(operand); });
    return images_[term] = image;
  }

 private:
  term::Store& store_;
  TermId part_;
  absl::flat_hash_map<TermId, TermId> images_;
  unsigned nodes_ = 0;
};

}  // namespace

bool may_jump(Op op) { return is_step(op) || compares_reals(op); }

OutsideJumps::OutsideJumps(term::Store& store, prove::Substitution::Replace replace, const Budget& budget)
    : store_(store),
      ranges_(store, budget),
      prover_(store, budget),
      substitution_(
          store, budget,
          [&store, replace = std::move(replace)](TermId term) -> std::optional<TermId> {
            if (is_step(store.op(term))) return term;
            return store.literal_value(term) && !term.has(TermId::kNonFinite) ? replace(term) : std::nullopt;
          },
          nullptr,
          [this](TermId user, TermId operand) {
            return jumps(user, operand) ? std::optional(operand) : std::nullopt;
          }) {}

bool OutsideJumps::jumps(TermId user, TermId operand) {
  if (!compares_reals(store_.op(operand)) || keeps_its_truth(operand)) return false;
  return store_.op(user) != Op::select || user.sort() != term::Sort::real || !is_continuous(user);
}

bool OutsideJumps::keeps_its_truth(TermId comparison) {
  if (applied(comparison) == comparison || prove::tested_for_finiteness(store_, comparison)) return true;
  const term::Operands sides = store_.operands(comparison);
  return (sides[0] == term::kZero && keeps_its_sign(sides[1])) || (sides[1] == term::kZero && keeps_its_sign(sides[0]));
}

bool OutsideJumps::keeps_its_sign(TermId real) {
  const auto is_kept = [&](TermId term) { return term.is_variable() || signs_kept_.at(term); };
  const auto is_kept_and_nonnegative = [&](TermId x) { return is_kept(x) && ranges_.range(x).nonnegative(); };
  const auto is_done = [&](TermId term) {
    const Op op = store_.op(term);
    if (op == Op::constant || op == Op::exp || op == Op::exp2 || applied(term) == term) signs_kept_.emplace(term, true);
    return signs_kept_.contains(term);
  };
  const auto follows = [&](TermId term) {
    const Op op = store_.op(term);
    const term::Operands in = store_.operands(term);
    if (op == Op::select) return applied(in[0]) == in[0] && is_kept(in[1]) && is_kept(in[2]);
    if (op == Op::add) return std::ranges::all_of(in, is_kept_and_nonnegative);
    if (op == Op::sum) {
      return std::ranges::all_of(store_.runs(term), [&](const term::Run& run) {
        for (std::uint32_t i = 0; i < run.count; ++i) {
          const TermId left = run.left_at(i);
          const TermId right = run.right_at(i);
          if (left == right ? !is_kept(left) : !is_kept_and_nonnegative(left) || !is_kept_and_nonnegative(right))
            return false;
        }
        return true;
      });
    }
    constexpr std::array kBySigns{Op::multiply, Op::divide, Op::negate, Op::abs, Op::sqrt, Op::max, Op::min};
    return std::ranges::find(kBySigns, op) != kBySigns.end() && std::ranges::all_of(in, is_kept);
  };
  term::walk(store_, real, is_done, [&](TermId term) { signs_kept_.emplace(term, follows(term)); });
  return is_kept(real);
}

bool OutsideJumps::is_continuous(TermId select) {
  if (const auto found = continuous_.find(select); found != continuous_.end()) return found->second;
  const term::Operands sides = store_.operands(store_.operands(select)[0]);
  const auto meet_at = [&](TermId part, TermId value) {
    if (store_.op(part) == Op::constant) return false;
    if (arms_meet(select, part, value)) return true;
    if (store_.op(part) != Op::abs) return false;
    const TermId inner = store_.operands(part)[0];
    return arms_meet(select, inner, value) && arms_meet(select, inner, store_.make(Op::negate, value));
  };
  const std::array read{applied(sides[0]), applied(sides[1])};
  const bool meet = meet_at(read[0], read[1]) || meet_at(read[1], read[0]);
  return continuous_[select] = meet;
}

bool OutsideJumps::arms_meet(TermId select, TermId part, TermId value) {
  const term::Operands in = store_.operands(select);
  NearTheTop at_the_edge(store_, part, value);
  const TermId then = at_the_edge(applied(in[1]));
  const TermId otherwise = at_the_edge(applied(in[2]));
  if (then.has(TermId::kNonFinite) || otherwise.has(TermId::kNonFinite)) return false;
  return then == otherwise || prover_.equal(then, otherwise, kStepsForArms);
}

}  // namespace kerneq::literals
