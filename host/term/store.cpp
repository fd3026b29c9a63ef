// Leaves, and the way from an operation to its node.
#include "term/store.h"

#include <bit>
#include <cmath>
#include <limits>

#include "base/budget.h"
#include "base/microscaling.h"
#include "term/bounds.h"
#include "term/ops.h"
#include "term/references.h"
#include "term/rules.h"
#include "term/stamp.h"
#include "term/sum.h"

namespace kerneq::term {
namespace {

constexpr unsigned kConditionFlagShift = 56;

Node real_constant(Type format, double value) {
  return {.left = TermId(std::bit_cast<std::uint64_t>(value)), .detail = static_cast<std::uint8_t>(format), .arms = 1};
}

/// Whether a word that is decoded can only give a number.
bool encodes_a_number(const Store& store, TermId word, Type format) {
  if (encoded_bits(format) != 8) return is_sub_byte(format);
  const auto most = static_cast<std::uint64_t>(range_of_word(store, word, false).high);
  return (format == kUe8m0 || most < 128) && std::isfinite(decode(format, most));
}

}  // namespace

Store::Store(std::span<const Tensor> tensors, Arithmetic arithmetic) : tensors_(tensors), arithmetic_(arithmetic) {
  using Limits = std::numeric_limits<double>;
  for (const double value : {0.0, 1.0, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()}) {
    static_cast<void>(nodes_.intern(real_constant(Type::f32, value)));
  }
  for (const std::uint64_t truth : {0U, 1U}) static_cast<void>(nodes_.intern(Node{.left = TermId(truth)}));
}

StreamId Store::add_stream(std::size_t tensor) {
  if (stream_count() >= TermId::kMaxStreams) throw Undecided("one CTA reads through more than 2^18 streams");
  stream_tensors_.push_back(static_cast<std::uint32_t>(tensor));
  return StreamId(stream_count() - 1);
}

TermId Store::variable(StreamId stream, std::int64_t offset) const {
  return TermId::variable(is_float(tensors_[tensor_index(stream)].type) ? Sort::real : Sort::word, stream, offset);
}

TermId Store::literal(Type format, double value) {
  if (value == 0 && !(arithmetic_ == Arithmetic::machine && std::signbit(value))) return kZero;
  if (value == 0) format = Type::f32;
  if (value == 1) return kOne;
  if (std::isnan(value)) return kNaN;
  if (std::isinf(value)) return value > 0 ? kInfinity : kMinusInfinity;
  return TermId::node(Sort::real, nodes_.intern(real_constant(format, value)));
}

TermId Store::word(unsigned width, std::uint64_t value) {
  const Node node{.left = TermId(value & low_mask(width)), .width = static_cast<std::uint8_t>(width), .arms = 1};
  return TermId::node(Sort::word, nodes_.intern(node));
}

TermId Store::mark(Sort sort, unsigned width, std::uint64_t cause) {
  const Node node{.left = TermId(cause),
                  .op = Op::mark,
                  .width = static_cast<std::uint8_t>(sort == Sort::word ? width : 0),
                  .detail = static_cast<std::uint8_t>(sort)};
  return TermId::node(sort, nodes_.intern(node), TermId::kMarked);
}

TermId Store::intern(Op op, Sort sort, TermId left, TermId right, unsigned width, unsigned detail) {
  const std::uint64_t flags = ((left.bits() | right.bits()) & (TermId::kMarked | TermId::kPartial)) |
                              (operator_of(op).is_partial ? TermId::kPartial : 0UL);
  made_[static_cast<std::size_t>(op)] = true;
  const Node node{left, right, 0, op, static_cast<std::uint8_t>(width), static_cast<std::uint8_t>(detail)};
  return TermId::node(sort, nodes_.intern(node), flags);
}

TermId Store::intern_select(TermId condition, TermId then, TermId otherwise) {
  constexpr unsigned kMaxArms = 32;
  const unsigned then_arms = constant_arms(then);
  const unsigned other_arms = constant_arms(otherwise);
  const bool small_choice = then_arms != 0 && other_arms != 0 && then_arms + other_arms <= kMaxArms;
  const Node node{then,
                  otherwise,
                  condition.index(),
                  Op::select,
                  static_cast<std::uint8_t>(then.sort() == Sort::word ? width(then) : 0),
                  static_cast<std::uint8_t>((condition.bits() & TermId::kFlags) >> kConditionFlagShift),
                  static_cast<std::uint8_t>(small_choice ? then_arms + other_arms : 0)};
  const std::uint64_t flags = (condition.bits() | then.bits() | otherwise.bits()) & TermId::kFlags;
  return TermId::node(then.sort(), nodes_.intern(node), flags);
}

TermId Store::element(TermId anchor, TermId index) {
  if (!anchor.is_variable()) return element(left(anchor), make(Op::word_add, right(anchor), index));
  return intern(Op::element, anchor.sort(), anchor, index, anchor.sort() == Sort::word ? width(anchor) : 0);
}

TermId Store::rounded(TermId exact, TermId machine) { return intern(Op::rounded, Sort::real, exact, machine); }

TermId Store::on_finite_part(Op op, TermId x, TermId stamp) {
  Extended parts = split(x);
  if (parts.finite == kZero) return join(parts);
  parts.finite = intern(op, Sort::real, parts.finite, stamp);
  // A rounding may overflow, so x * 0, x - x and a test for NaN or infinity must stay.
  if (const auto bits = word_value(stamp); op == Op::stamp && bits && Stamp::of(*bits).accuracy != Accuracy::exact) {
    parts.finite =
        TermId::node(Sort::real, parts.finite.index(), (parts.finite.bits() & TermId::kFlags) | TermId::kPartial);
  }
  return join(parts);
}

Application Store::in_order(Application a) const {
  if (!operator_of(a.op).commutes) return a;
  const bool on_words = a.x.sort() == Sort::word;
  if ((on_words && word_value(a.x)) || (a.y < a.x && !(on_words && word_value(a.y)))) std::swap(a.x, a.y);
  return a;
}

TermId Store::as_is(const Application& a) {
  if (a.op == Op::select) return intern_select(a.x, a.y, a.z);
  const TermId node = intern(a.op, operator_of(a.op).sort.value_or(Sort::real), a.x, a.y, a.width, a.detail);
  // A literal that is not zero leaves no obligation.
  const bool is_safe = (a.op == Op::divide && literal_value(a.y).value_or(0) != 0) ||
                       (a.op == Op::from_bits && encodes_a_number(*this, a.x, a.format()));
  return is_safe ? TermId::node(Sort::real, node.index(), a.x.bits() & TermId::kFlags) : node;
}

TermId Store::make(const Application& application) {
  const Application ordered = in_order(application);
  const Rewritten simpler = simplify(*this, ordered);
  return simpler ? *simpler : as_is(ordered);
}

TermId Store::make(Op op, TermId operand) { return make({op, exact(operand)}); }

TermId Store::make(Op op, TermId left, TermId right) {
  if (op == Op::stamp || op == Op::round) return on_finite_part(op, left, right);
  if (left.sort() == Sort::real) return make({op, exact(left), exact(right)});
  const unsigned bits = op == Op::concat                           ? width(left) + width(right)
                        : family_of(op) == Family::word_arithmetic ? width(left)
                                                                   : 0;
  return make({op, left, right, {}, bits});
}

TermId Store::select(TermId condition, TermId then, TermId otherwise) {
  if (condition == kTrue || then == otherwise) return then;
  return condition == kFalse ? otherwise : make({Op::select, condition, exact(then), exact(otherwise)});
}

TermId Store::extract(TermId word, unsigned first_bit, unsigned width) {
  return width == this->width(word) ? word : make({Op::extract, word, {}, {}, width, first_bit});
}

TermId Store::zero_extend(TermId word, unsigned width) {
  const unsigned bits = this->width(word);
  return width == bits ? word : make(Op::concat, this->word(width - bits, 0), word);
}

TermId Store::sign_extend(TermId word, unsigned width) {
  return width == this->width(word) ? word : make({Op::sign_extend, word, {}, {}, width});
}

TermId Store::to_integer(Op op, TermId real, unsigned width) { return make({op, exact(real), {}, {}, width}); }

/// A `rounded` operand stays, so that it can be unpacked again, until the term is remade.
TermId Store::to_bits(TermId real, Type format) {
  return make({Op::to_bits, real, {}, {}, bit_size(format), static_cast<unsigned>(format)});
}

TermId Store::from_bits(TermId word, Type format) {
  return make({Op::from_bits, word, {}, {}, 0, static_cast<unsigned>(format)});
}

TermId Store::remake(const Store& source, TermId model, std::span<const TermId> operands) {
  const Node node = source.nodes_[model];
  switch (node.op) {
    case Op::constant:
    case Op::carried:
    case Op::mark: return TermId::node(model.sort(), nodes_.intern(node), model.bits() & TermId::kFlags);
    case Op::pair: {
      // A reference is partial by what it hides, and not by its operands.
      const std::uint64_t hidden = is_reference(source, model) ? model.bits() & TermId::kPartial : 0;
      return TermId(as_is({Op::pair, operands.front(), operands.back()}).bits() | hidden);
    }
    case Op::loop: return as_is({Op::loop, operands.front()});
    case Op::select: return select(operands[0], operands[1], operands[2]);
    case Op::element: return element(operands[0], operands[1]);
    case Op::rounded: return rounded(operands[0], operands[1]);
    case Op::extract: return extract(operands[0], node.detail, node.width);
    case Op::sign_extend: return sign_extend(operands[0], node.width);
    case Op::to_signed:
    case Op::to_unsigned: return to_integer(node.op, operands[0], node.width);
    case Op::to_bits: return to_bits(exact(operands[0]), source.format(model));
    case Op::from_bits: return from_bits(operands[0], source.format(model));
    case Op::sum: {
      SumBuilder builder(*this);
      for (std::size_t i = 0; i < operands.size(); i += 2) builder.add(operands[i], operands[i + 1]);
      return builder.finish();
    }
    default:
      return operator_of(node.op).arity == 1 ? make(node.op, operands[0]) : make(node.op, operands[0], operands[1]);
  }
}

Operands Store::operands(TermId term) const {
  if (term.is_variable()) return {};
  const Node& node = nodes_[term];
  const unsigned arity = operator_of(node.op).arity;
  if (arity == 0) return {};
  if (node.op == Op::select) {
    return {TermId::node(Sort::truth, node.condition, std::uint64_t{node.detail} << kConditionFlagShift), node.left,
            node.right};
  }
  return arity == 1 ? Operands{node.left} : Operands{node.left, node.right};
}

unsigned Store::width(TermId word) const {
  return word.is_variable() ? bit_size(tensor(word).type) : nodes_[word].width;
}

std::optional<double> Store::literal_value(TermId term) const {
  if (term.sort() != Sort::real || op(term) != Op::constant) return std::nullopt;
  return std::bit_cast<double>(left(term).bits());
}

std::optional<std::uint64_t> Store::word_value(TermId term) const {
  if (term.sort() != Sort::word || op(term) != Op::constant) return std::nullopt;
  return left(term).bits();
}

}  // namespace kerneq::term
