#include "discrete/zeros.h"

#include <cmath>
#include <set>

#include "base/masks.h"
#include "term/ops.h"
#include "term/stamp.h"

namespace kerneq::discrete {

using term::Op;
using term::TermId;

TermId Zeros::is_zero(Position position) { return store_.make(Op::equal, values_[position], term::kZero); }

TermId Zeros::sign(Position position) {
  return store_.either(store_.make(Op::less, values_[position], term::kZero), minus_zeros_[position]);
}

TermId Zeros::is_odd(Position position) {
  if (const auto value = store_.literal_value(values_[position]))
    return term::truth(std::fabs(std::fmod(*value, 2)) == 1);
  const TermId half = store_.make(Op::multiply, values_[position], store_.literal(Type::f64, 0.5));
  const TermId rest = store_.make(Op::subtract, half, store_.make(Op::floor, half));
  return store_.make(Op::equal, rest, store_.literal(Type::f64, 0.5));
}

TermId Zeros::flag_of(Position input) {
  const TermId term = cone_.term(input);
  const TermId variable = term.is_variable() ? term : source_.left(term);
  const std::size_t flags = signs_of(store_.tensors(), source_.tensor(variable));
  if (flags == store_.tensors().size()) return term::kFalse;
  const exec::Column column = made_.column(variable.stream());
  const auto known = std::ranges::find_if(made_.streams, [&](const auto& each) {
    return each.second == column && store_.tensor_index(each.first) == flags;
  });
  TermId flag =
      store_.variable(known != made_.streams.end() ? known->first : made_.add_stream(flags, column), variable.offset());
  if (!term.is_variable()) flag = store_.element(flag, store_.right(values_[input]));
  return store_.make(Op::word_equal, flag, store_.word(8, 1));
}

/// A function of the maths library is made of several operations, which do not keep the sign of its argument's zero.
std::optional<Position> Zeros::sole_argument(Position call) const {
  std::set<Position> arguments;
  for (std::vector pending{call}; !pending.empty();) {
    const Position position = pending.back();
    pending.pop_back();
    const TermId term = cone_.term(position);
    const Op op = source_.op(term);
    if (term.sort() != term::Sort::real || op == Op::constant) continue;
    if (op == Op::stamp || op == Op::select || source_.is_input(term)) {
      arguments.insert(position);
    } else {
      pending.insert(pending.end(), cone_.operands(position).begin(), cone_.operands(position).end());
    }
  }
  return arguments.size() == 1 ? std::optional(*arguments.begin()) : std::nullopt;
}

TermId Zeros::of_stamp(Position position, bool is_held) {
  const std::span<const Position> in = cone_.operands(position);
  const auto bits = source_.word_value(cone_.term(in[1]));
  if (!bits) return minus_zeros_[in[is_held ? 1 : 0]];
  const term::Stamp stamp = term::Stamp::of(*bits);
  const Op op = source_.op(cone_.term(in[0]));
  const bool is_sum = op == Op::add || op == Op::subtract;
  if (stamp.accuracy == term::Accuracy::approximate && (is_sum || op == Op::multiply || op == Op::log)) {
    if (const auto argument = sole_argument(in[0])) return store_.both(is_zero(position), sign(*argument));
  }
  if (stamp.rounding == Rounding::down && is_sum) {  // then x - x is -0
    const std::span<const Position> addends = cone_.operands(in[0]);
    const TermId second = op == Op::add ? sign(addends[1]) : store_.negation(sign(addends[1]));
    const TermId is_exact_zero = store_.both(is_zero(in[0]), store_.either(sign(addends[0]), second));
    return store_.either(is_exact_zero, store_.both(is_zero(position), sign(in[0])));
  }
  return values_[position] == values_[in[0]] ? minus_zeros_[in[0]] : store_.both(is_zero(position), sign(in[0]));
}

/// The sign bit, wherever the value is zero.
TermId Zeros::sign_at_zero(Position position) {
  const Op op = source_.op(cone_.term(position));
  const std::span<const Position> in = cone_.operands(position);
  if (source_.is_input(cone_.term(position))) return flag_of(position);
  if (op == Op::negate) return store_.negation(minus_zeros_[in[0]]);
  if (op == Op::multiply || op == Op::divide) {
    const TermId second = sign(in[1]);
    return store_.select(sign(in[0]), store_.negation(second), second);
  }
  if (op == Op::min) return store_.either(minus_zeros_[in[0]], minus_zeros_[in[1]]);
  if (op == Op::max) {
    const auto is_plus_zero = [&](Position x) { return store_.both(is_zero(x), store_.negation(minus_zeros_[x])); };
    const TermId first = is_plus_zero(in[0]);
    return store_.negation(store_.either(first, is_plus_zero(in[1])));
  }
  if (op == Op::pow) {
    const TermId keeps_sign = is_odd(in[1]);
    return store_.both(keeps_sign, sign(in[0]));
  }
  if (op == Op::from_bits) {
    const unsigned width = source_.width(cone_.term(in[0]));
    return store_.make(Op::word_equal, store_.extract(values_[in[0]], width - 1, 1), store_.word(1, 1));
  }
  if (!term::is_function(op)) return term::kFalse;
  const term::Function& function = term::function_of(op);
  const bool keeps_sign = function.point.x == 0 && function.point.y == 0 && function.parity != term::Parity::even;
  return keeps_sign ? sign(in[0]) : term::kFalse;
}

void Zeros::find(Position position, bool is_held) {
  const TermId term = cone_.term(position);
  const Op op = source_.op(term);
  const std::span<const Position> in = cone_.operands(position);
  TermId& found = minus_zeros_[position];
  if (const auto value = source_.literal_value(term)) {
    found = term::truth(*value == 0 && std::signbit(*value));
  } else if (op == Op::stamp) {
    found = of_stamp(position, is_held);
  } else if (op == Op::rounded) {
    found = minus_zeros_[in[0]];
  } else if (op == Op::select) {
    found = store_.select(values_[in[0]], minus_zeros_[in[1]], minus_zeros_[in[2]]);
  } else if (op == Op::add) {
    found = store_.both(minus_zeros_[in[0]], minus_zeros_[in[1]]);
  } else if (op == Op::subtract) {
    found = store_.both(minus_zeros_[in[0]], store_.both(is_zero(in[1]), store_.negation(minus_zeros_[in[1]])));
  } else if (const TermId is_signed = sign_at_zero(position); is_signed != term::kFalse) {
    found = store_.both(is_zero(position), is_signed);
  }
}

}  // namespace kerneq::discrete
