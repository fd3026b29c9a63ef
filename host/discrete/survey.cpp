#include "discrete/survey.h"

#include "decide/prove/ranges.h"
#include "discrete/poles.h"
#include "exec/instructions/sensitivity.h"
#include "reduce/shapes.h"
#include "term/ops.h"
#include "term/walk.h"

namespace kerneq::discrete {
namespace {

using term::Op;
using term::TermId;

class Surveyor {
 public:
  Surveyor(const term::Store& store, bool stores_may_differ, const Budget& budget)
      : store_(store), stores_may_differ_(stores_may_differ), budget_(budget), holds_(store.size()) {}

  /// `is_discrete` says that the term is an integer, or the condition of a fault.
  void look_under(TermId root, bool is_discrete) {
    term::walk(
        store_, root, [&](TermId term) { return holds_[term.index()].is_seen; }, [&](TermId term) { finish(term); });
    if (is_discrete && compares(root)) found |= term::kRounding;
  }

  term::Sensitivities found = 0;

 private:
  struct Holds {
    bool is_seen = false;
    bool compares = false;
    bool has_mark = false;          ///< that counts
    bool needs_difference = false;  ///< of a truth that holds only where two unordered stores differ
  };

  [[nodiscard]] Holds of(TermId term) const { return term.is_variable() ? Holds{} : holds_[term.index()]; }
  [[nodiscard]] bool compares(TermId term) const { return of(term).compares; }

  void finish(TermId term) {
    budget_.poll();
    const Op op = store_.op(term);
    if (op == Op::to_bits) found |= term::kSignOfZero;
    if (op == Op::element && compares(store_.right(term))) found |= term::kRounding;
    Holds own{.is_seen = true, .has_mark = op == Op::mark, .needs_difference = op == Op::differs};
    term::for_each_node_operand(store_, term, [&](TermId operand) {
      own.compares |= compares(operand);
      own.has_mark |= of(operand).has_mark;
    });
    // Whether two stores differ is a question over the reals.
    own.compares = (own.compares && op != Op::differs) || term::orders_reals(op);
    if (op == Op::logical_and || op == Op::logical_or) {
      const bool left = of(store_.left(term)).needs_difference;
      const bool right = of(store_.right(term)).needs_difference;
      own.needs_difference = op == Op::logical_and ? left || right : left && right;
    }
    if (op == Op::select) {
      // A race, or a read of what nothing wrote, is a mark under the condition on which it happens.
      const term::Operands in = store_.operands(term);
      if (of(in[0]).needs_difference && !stores_may_differ_) own.has_mark = of(in[0]).has_mark || of(in[2]).has_mark;
      if (own.has_mark && compares(in[0])) found |= term::kRounding;
    }
    holds_[term.index()] = own;
  }

  const term::Store& store_;
  bool stores_may_differ_;
  const Budget& budget_;
  std::vector<Holds> holds_;
};

bool has_compared(const term::Store& store) {
  return store.has_made(Op::less) || store.has_made(Op::less_equal) || store.has_made(Op::equal);
}

bool writes_integers(const exec::Program& program) {
  for (std::size_t i = 0; i < program.inputs().size(); ++i) {
    const Tensor& tensor = program.inputs()[i];
    if (!is_float(tensor.type) && reduce::is_compared(tensor) && !program.contents(i).pristine()) return true;
  }
  return false;
}

/// Also those that no cell's term has: an infinity over a divisor keeps only a test of its sign.
std::vector<TermId> divisors_in(const term::Store& store) {
  std::vector<TermId> divisors;
  for (std::uint32_t i = 0; (store.has_made(Op::divide) || store.has_made(Op::pow)) && i < store.size(); ++i) {
    if (const auto divisor = divisor_of(store, TermId::node(term::Sort::real, i))) divisors.push_back(*divisor);
  }
  return divisors;
}

bool may_divide_by_minus_zero(const term::Store& store) {
  Signs signs(store);
  return std::ranges::any_of(divisors_in(store), [&](TermId divisor) { return signs.of(divisor) == Sign::any; });
}

term::Sensitivities survey_template(const exec::Template& made, std::span<const Tensor> inputs, bool stores_may_differ,
                                    const Budget& budget) {
  const term::Store& store = made.store;
  const bool encodes = store.has_made(Op::to_bits);
  if (!has_compared(store) && !encodes) return store.noted();
  Surveyor surveyor(store, stores_may_differ, budget);
  const auto look_under = [&](TermId root, bool is_discrete) {
    if (is_discrete || encodes || store.has_made(Op::element) || root.has(TermId::kMarked))
      surveyor.look_under(root, is_discrete);
  };
  for (const exec::Obligation& obligation : made.obligations) look_under(obligation.term, true);
  for (const exec::Piece& piece : made.pieces) {
    if (piece.tensor >= inputs.size() || !reduce::is_compared(inputs[piece.tensor])) continue;
    // The operand of an integer atomic on a float is looked at where the two are combined.
    const bool is_integer = !is_float(inputs[piece.tensor].type);
    for (const exec::Cell& cell : std::span(made.cells).subspan(piece.first_cell, piece.length)) {
      if (is_integer || cell.value.sort() == term::Sort::real) look_under(cell.value, is_integer);
      look_under(cell.written, is_integer || must_be_written(inputs[piece.tensor]));
    }
  }
  return store.noted() | surveyor.found;
}

}  // namespace

term::Sensitivities survey(const exec::Program& program, bool is_alone, bool stores_may_differ, const Options& options,
                           const Budget& budget) {
  // A second run of a large program costs too much for a risk that is so slight.
  constexpr std::uint64_t kMostInstructions = 1U << 24U;
  term::Sensitivities found = 0;
  bool divides = false;
  std::vector<term::Sensitivities> of_each(program.templates().size());
  budget.parallel_for(of_each.size(), [&](std::size_t i) {
    of_each[i] = survey_template(*program.templates()[i], program.inputs(), stores_may_differ, budget);
  });
  for (const term::Sensitivities each : of_each) found |= each;
  for (const auto& made : program.templates()) {
    divides |= made->store.has_made(Op::divide) || made->store.has_made(Op::pow);
    if (!options.reals_only && made->store.arithmetic() == term::Arithmetic::machine &&
        may_divide_by_minus_zero(made->store))
      found |= term::kSignOfZero;
  }
  if ((found & exec::kSettled) != 0 &&
      (writes_integers(program) || (is_alone && program.unrolled_instructions() <= kMostInstructions)))
    found |= term::kRounding;
  if (options.reals_only) return found & (term::kMagicConstant | term::kSignOfZero);
  found &= ~(exec::kSettled | exec::kSteered);
  if (found != 0) found |= term::kRounding;
  // A zero's sign shows in the quotient by it.
  return found != 0 && divides ? found | term::kSignOfZero : found;
}

Hidden hidden_from_survey(const exec::Program& program, const Budget& budget) {
  constexpr std::uint64_t kFewInstructions = 1U << 18U;
  const bool is_small = program.unrolled_instructions() <= kFewInstructions;
  const bool has_integers = writes_integers(program);
  Hidden hidden = Hidden::nothing;
  for (const auto& made : program.templates()) {
    const term::Store& store = made->store;
    // Comparisons may also have cancelled each other, and so may the bits of floats.
    if ((is_small || has_integers) && (has_compared(store) || (store.noted() & exec::kSettled) != 0))
      hidden = Hidden::something;
    if (has_integers && store.has_made(Op::to_bits)) hidden = Hidden::something;
    const std::vector<TermId> divisors = divisors_in(store);
    if (divisors.empty()) continue;
    Signs signs(store);
    prove::Ranges ranges(store, budget);
    for (const TermId divisor : divisors) {
      const bool is_signed = signs.of(divisor) == Sign::any;
      // Over the reals, even -(0 - |x|) seems to have no sign.
      if ((!is_signed && !is_small) || !may_vanish(ranges, divisor)) continue;
      if (is_signed && has_factors(store, divisor)) return Hidden::signed_pole;
      hidden = Hidden::something;
    }
  }
  return hidden;
}

}  // namespace kerneq::discrete
