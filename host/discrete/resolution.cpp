#include "discrete/resolution.h"

#include <absl/container/flat_hash_map.h>

#include "discrete/poles.h"
#include "discrete/roundings.h"
#include "discrete/survey.h"
#include "discrete/uses.h"
#include "discrete/zeros.h"
#include "exec/instructions/sensitivity.h"
#include "term/marks.h"
#include "term/ops.h"

namespace kerneq::discrete {
namespace {

using term::Accuracy;
using term::Op;
using term::Stamp;
using term::TermId;

/// Whether a value beyond its format gives the same here as the infinity that the machine holds, as far as any integer
/// of 64 bits can show.
bool ignores_overflow(const term::Store& store, TermId term) {
  const Op op = store.op(term);
  if (term::family_of(op) == term::Family::real_comparison)
    return store.op(store.left(term)) == Op::constant || store.op(store.right(term)) == Op::constant;
  return op == Op::negate || op == Op::abs || op == Op::floor || op == Op::rint || op == Op::max || op == Op::min ||
         op == Op::select || op == Op::to_signed || op == Op::to_unsigned;
}

class Resolver {
 public:
  /// `made` has a new store with the streams of `source`.
  Resolver(const term::Store& source, exec::Template& made, const Uses& uses, bool rounds, const Budget& budget)
      : rounds_(rounds),
        source_(source),
        target_(made.store),
        uses_(uses),
        cone_(uses.cone()),
        roundings_(made.store, budget),
        overflows_(cone_.size()),
        zeros_{Zeros(source, made, cone_, values_[kExact]), Zeros(source, made, cone_, values_[kHeld])} {
    for (std::vector<TermId>& values : values_) values.resize(cone_.size());
  }

  /// The positions before it must have been resolved.
  void resolve(Position position) {
    for (const Reading reading : {kHeld, kExact}) {
      if (!uses_.needs_value(position, reading)) continue;
      values_[reading][position] = image(position, reading);
      if (uses_.needs_sign(position, reading)) zeros_[reading].find(position, reading == kHeld);
    }
  }
  [[nodiscard]] TermId operator()(TermId term, Reading reading) const { return values_[reading][cone_.position(term)]; }
  void replace(Position position, TermId image) { values_[kExact][position] = values_[kHeld][position] = image; }

 private:
  /// What the machine holds, for a user that an overflow would show in.
  TermId in_range(Position position) {
    const TermId held = values_[kHeld][position];
    const std::optional<Stamp>& stamp = overflows_[position];
    return stamp ? roundings_.overflowed(held, *stamp) : held;
  }

  TermId image(Position position, Reading reading) {
    const TermId term = cone_.term(position);
    if (term.is_variable()) return term;
    const Op op = source_.op(term);
    // As a double, a literal is the same in every format, and is never read as another number.
    if (const auto value = source_.literal_value(term))
      return target_.literal(reading == kHeld ? Type::f64 : source_.format(term), *value);
    if (op == Op::stamp) return of_stamp(position, reading);
    const std::span<const Position> in = cone_.operands(position);
    if (const auto real = uses_.sign_tested_by(position)) {
      const TermId set = target_.word(1, 1);
      return target_.select(zeros_[uses_.reading_of_sign(*real, reading)].sign(*real), set, target_.word(1, 0));
    }
    if (op == Op::to_bits) return roundings_.bits(in_range(in[0]), zeros_[kHeld].sign(in[0]), source_.format(term));

    const bool passes_overflow = ignores_overflow(source_, term);
    std::vector<TermId> operands;
    for (std::size_t i = 0; i < in.size(); ++i) {
      const Reading of_operand = uses_.reading_of_operand(position, i, reading);
      if (of_operand == kExact || passes_overflow) {
        operands.push_back(values_[of_operand][in[i]]);
      } else {
        operands.push_back(fused(position, i).value_or(in_range(in[i])));
      }
      if (reading == kHeld && passes_overflow && term.sort() == term::Sort::real && overflows_[in[i]])
        overflows_[position] = overflows_[in[i]];
    }
    const TermId result = target_.remake(source_, term, operands);
    if (op == Op::select && reading == kExact) return roundings_.without_minus_zero(result);
    if (!uses_.has_signed_pole(position, reading) || !roundings_.may_be_zero(operands[op == Op::divide ? 1 : 0]))
      return result;
    if (op == Op::divide) return quotient(operands[0], operands[1], in[1], reading);
    const TermId is_odd = zeros_[reading].is_odd(in[1]);
    if (is_odd == term::kTrue && has_factors(target_, operands[0])) {
      const TermId of_size = target_.make(Op::pow, target_.make(Op::abs, operands[0]), operands[1]);
      return negated_where(zeros_[reading].sign(in[0]), of_size, reading);
    }
    return negated_where(target_.both(is_odd, zeros_[reading].is_minus_zero(in[0])), result, reading);
  }

  TermId negated_where(TermId condition, TermId real, Reading reading) {
    if (reading == kHeld) return target_.select(condition, target_.make(Op::negate, real), real);
    // A finite factor goes through sums and products, at infinities too.
    return target_.make(Op::multiply, target_.select(condition, target_.literal(Type::f32, -1), term::kOne), real);
  }

  /// The one zero of a term is +0, so the sign of the divisor's is put in. `value` is the image of `divisor`.
  TermId quotient(TermId dividend, TermId value, Position divisor, Reading reading, int depth = 16) {
    Zeros& zeros = zeros_[reading];
    if (!roundings_.may_be_zero(value)) return target_.make(Op::divide, dividend, value);
    const Op op = depth > 0 && value == values_[reading][divisor] ? source_.op(cone_.term(divisor)) : Op::variable;
    const std::span<const Position> in = cone_.operands(divisor);
    const auto over = [&](TermId real, Position factor) {
      return quotient(real, values_[reading][factor], factor, reading, depth - 1);
    };
    // Factor by factor, so that x / (a * b) and x / a / b get the same signs.
    if (op == Op::stamp && value == values_[reading][in[0]] &&
        zeros.is_minus_zero(divisor) == zeros.is_minus_zero(in[0]))
      return over(dividend, in[0]);
    if (op == Op::negate) return target_.make(Op::negate, over(dividend, in[0]));
    if (op == Op::multiply && reading == kExact) return over(over(dividend, in[0]), in[1]);
    if (op == Op::divide && reading == kExact)
      return target_.make(Op::multiply, over(dividend, in[0]), values_[reading][in[1]]);
    if (!has_factors(target_, target_.split(value).finite))
      return negated_where(zeros.is_minus_zero(divisor), target_.make(Op::divide, dividend, value), reading);
    const TermId by_size = target_.make(Op::divide, dividend, target_.make(Op::abs, value));
    return negated_where(zeros.sign(divisor), by_size, reading);
  }

  TermId of_stamp(Position position, Reading reading) {
    const TermId term = cone_.term(position);
    const Position operand = cone_.operands(position)[0];
    if (const auto machine = source_.literal_value(source_.right(term))) {
      if (reading == kExact) return values_[kExact][operand];
      // The largest double stands for an infinity.
      return target_.literal(Type::f64, std::fabs(*machine) == highest(Type::f64) ? *machine * INFINITY : *machine);
    }
    if (uses_.reading_of_operand(position, 0, reading) == kExact) return values_[kExact][operand];
    if (!rounds_ && !rounded_by_magic(source_, term)) return values_[kHeld][operand];
    Stamp stamp = Stamp::of(source_.payload(source_.right(term)));
    if (stamp.accuracy == Accuracy::fusable) stamp.accuracy = Accuracy::rounded;
    if (stamp.accuracy == Accuracy::exact) {
      overflows_[position] = overflows_[operand];
      return roundings_.rounded(values_[kHeld][operand], stamp);
    }
    const TermId held = roundings_.rounded(in_range(operand), stamp);
    if (highest(stamp.format) < 0x1p64L) return roundings_.overflowed(held, stamp);
    overflows_[position] = stamp;
    return held;
  }

  /// An addend that is a product with no rounding mode, which the assembler may or may not fuse into the sum.
  std::optional<TermId> fused(Position sum, std::size_t addend) {
    const Op op = source_.op(cone_.term(sum));
    if (!rounds_ || (op != Op::add && op != Op::subtract)) return std::nullopt;
    if (source_.op(cone_.term(cone_.operands(sum)[1 - addend])) == Op::multiply) return std::nullopt;  // an fma
    bool is_negated = false;
    for (Position at = cone_.operands(sum)[addend];; at = cone_.operands(at)[0]) {
      const TermId term = cone_.term(at);
      if (source_.op(term) == Op::negate) {
        is_negated = !is_negated;
        continue;
      }
      const auto bits = source_.op(term) == Op::stamp ? source_.word_value(source_.right(term)) : std::nullopt;
      const Stamp stamp = Stamp::of(bits.value_or(0));
      if (bits && stamp.accuracy == Accuracy::exact) continue;
      if (stamp.accuracy != Accuracy::fusable) return std::nullopt;
      const TermId product = roundings_.overflowed(roundings_.rounded(in_range(cone_.operands(at)[0]), stamp), stamp);
      return is_negated ? target_.make(Op::negate, product) : product;
    }
  }

  bool rounds_;  ///< if not, only a magic constant does
  const term::Store& source_;
  term::Store& target_;
  const Uses& uses_;
  const term::Cone& cone_;
  Roundings roundings_;
  std::array<std::vector<TermId>, 2> values_;  ///< by reading
  /// The stamp of a wide format, if the value that is held may be beyond it. Most users cannot tell.
  std::vector<std::optional<Stamp>> overflows_;
  std::array<Zeros, 2> zeros_;
};

void resolve_template(exec::Template& made, exec::Program& program, term::Sensitivities sensitivities,
                      ComparedStamps& compared, const Budget& budget) {
  const term::Store source = std::exchange(made.store, term::Store(program.inputs()));
  for (const auto& [stream, column] : made.streams)
    static_cast<void>(made.store.add_stream(source.tensor_index(stream)));

  // The offset of a fault comes before its mark, which is made again with it.
  std::vector<std::pair<TermId*, Reading>> roots;
  std::map<std::uint64_t, exec::Fault> placed;
  for (const exec::Obligation& obligation : made.obligations) {
    for (const std::uint64_t cause : term::causes_in(source, obligation.term)) {
      if (program.faults()[cause].offset) placed.emplace(cause, program.faults()[cause]);
    }
  }
  std::vector<Root> uses;
  uses.reserve(placed.size() + made.obligations.size() + 2 * made.cells.size());
  for (auto& [cause, fault] : placed) uses.push_back({fault.offset.value_or(TermId()), kHeld});
  const auto add_root = [&](TermId& term, Reading reading) {
    roots.emplace_back(&term, reading);
    uses.push_back({term, reading});
  };
  for (exec::Obligation& obligation : made.obligations) add_root(obligation.term, kHeld);
  std::vector<bool> must_write(made.cells.size());
  for (const exec::Piece& piece : made.pieces)
    std::fill_n(must_write.begin() + static_cast<std::ptrdiff_t>(piece.first_cell), piece.length,
                must_be_written(program.tensors()[piece.tensor]));
  for (std::size_t i = 0; i < made.cells.size(); ++i) {
    const Reading reading = made.cells[i].value.sort() == term::Sort::real ? kExact : kHeld;
    add_root(made.cells[i].value, reading);
    add_root(made.cells[i].written, must_write[i] ? kHeld : reading);
  }

  const Uses needs(source, uses, sensitivities, compared);
  Resolver resolver(source, made, needs, (sensitivities & term::kRounding) != 0, budget);
  for (Position position = 0; position < needs.cone().size(); ++position) {
    budget.poll();
    const TermId term = needs.cone().term(position);
    const auto fault = source.op(term) == Op::mark ? placed.find(source.cause(term)) : placed.end();
    if (fault == placed.end()) {
      resolver.resolve(position);
      continue;
    }
    exec::Fault moved = fault->second;
    moved.offset = resolver(moved.offset.value_or(TermId()), kHeld);
    resolver.replace(position, made.store.mark(term.sort(), source.width(term), program.faults().add(moved)));
  }
  for (const auto& [term, reading] : roots) *term = resolver(*term, reading);
  made.store.note(source.noted() & exec::kSteered);
  made.store.freeze();
}

}  // namespace

void resolve(exec::Program& program, term::Sensitivities sensitivities, const Budget& budget) {
  ComparedStamps compared;
  for (const auto& made : program.templates()) resolve_template(*made, program, sensitivities, compared, budget);
}

}  // namespace kerneq::discrete
