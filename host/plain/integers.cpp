#include "plain/integers.h"

#include <algorithm>
#include <bit>

namespace kerneq::plain {
namespace {

using ptx::Modifier;
using ptx::Opcode;

class Operation {
 public:
  Operation(const ptx::Instruction& instruction, std::span<const Known> sources, Atom own, Ranges& ranges)
      : instruction_(instruction), type_(instruction.type()), sources_(sources), own_(own), ranges_(ranges) {}

  Known result() {
    if (instruction_.is_any({Opcode::mov, Opcode::cvta})) return sources_[0];
    if (instruction_.opcode == Opcode::selp) {
      const std::optional<bool> truth = sources_[2].truth();
      return truth ? sources_[*truth ? 0 : 1] : either(sources_[0], sources_[1]);
    }
    if (type_ == ptx::kPredicate) return logic();
    const auto is_plain = [](ptx::OperandType type) { return !type.is_float() && type.count == 1 && type.width >= 8; };
    if (instruction_.types.empty() || !std::ranges::all_of(instruction_.types, is_plain) ||
        instruction_.has(Modifier::sat))
      return {};
    if (instruction_.opcode == Opcode::setp) return sources_.size() == 2 ? comparison() : Known{};
    if (instruction_.opcode == Opcode::add) return sum(sources_[0], sources_[1], 1);
    if (instruction_.opcode == Opcode::sub) return sum(sources_[0], sources_[1], -1);
    if (instruction_.opcode == Opcode::mad) return sum({product()}, sources_[2], 1);
    if (instruction_.opcode == Opcode::cvt && type_.width == 32) return {.bits = number(), .low_word = bits(0)};
    return {number()};
  }

 private:
  [[nodiscard]] std::optional<Affine> bits(std::size_t source) const {
    return sources_[source].object ? std::nullopt : sources_[source].bits;
  }
  [[nodiscard]] std::optional<std::int64_t> constant(std::size_t source) const {
    const std::optional<Affine> known = bits(source);
    return known && known->is_constant() ? std::optional(sign_extend(known->constant, type_.width)) : std::nullopt;
  }
  [[nodiscard]] std::optional<Affine> integer(std::size_t source) const {
    const std::optional<Affine> known = bits(source);
    return known ? ranges_.as_integer(*known, type_.width, type_.is_signed()) : std::nullopt;
  }

  /// The difference of two such does not wrap.
  [[nodiscard]] bool is_modest(const Affine& number) const {
    return ranges_.lowest(number) > INT64_MIN / 4 && ranges_.highest(number) < INT64_MAX / 4;
  }

  std::optional<Affine> within(Wide low, Wide high, std::vector<Affine> ceilings = {}) {
    if (low == high) return Affine{static_cast<std::int64_t>(low)};
    if (low < -Ranges::kLargest || high > Ranges::kLargest) return std::nullopt;
    ranges_.set(own_, {static_cast<std::int64_t>(low), static_cast<std::int64_t>(high), std::move(ceilings)});
    return Affine::of(own_);
  }

  [[nodiscard]] Known logic() const {
    const std::optional<bool> a = sources_[0].truth();
    if (instruction_.opcode == Opcode::not_) {
      return {a ? std::optional(Affine{*a ? 0 : 1}) : std::nullopt, std::nullopt,
              sources_[0].test ? std::optional(sources_[0].test->negated()) : std::nullopt};
    }
    const std::optional<bool> b = sources_.size() == 2 ? sources_[1].truth() : std::nullopt;
    if (instruction_.opcode == Opcode::xor_) return a && b ? Known{Affine{*a != *b ? 1 : 0}} : Known{};
    if (!instruction_.is_any({Opcode::and_, Opcode::or_}) || (!a && !b)) return {};
    const bool decides = (a ? *a : *b) == (instruction_.opcode == Opcode::or_);
    return sources_[a.has_value() == decides ? 0 : 1];
  }

  [[nodiscard]] Known comparison() const {
    const Modifier relation = instruction_.modifiers.at(0);
    const ptx::Outcomes outcomes = ptx::outcomes_of(relation) & ~ptx::kUnordered;
    const bool is_equality = relation == Modifier::eq || relation == Modifier::ne;
    const Known& a = sources_[0];
    const Known& b = sources_[1];
    if (!a.bits || !b.bits) return {};
    if (a.object != b.object) {
      const bool is_with_null = constant(0) == 0 || constant(1) == 0;
      return is_equality && is_with_null ? Known{Affine{relation == Modifier::ne ? 1 : 0}} : Known{};
    }
    // An offset may be negative, though addresses compare as unsigned.
    const bool is_signed = a.object || (type_.is_signed() && !ptx::compares_unsigned(relation));
    const auto left = ranges_.as_integer(*a.bits, type_.width, is_signed);
    const auto right = ranges_.as_integer(*b.bits, type_.width, is_signed);
    if (!left || !right || !is_modest(*left) || !is_modest(*right)) {
      if (!is_equality) return {};
      const Affine difference = a.bits->plus(*b.bits, -1).wrapped(type_.width);
      if (difference.is_constant()) return {Affine{(difference.constant == 0) == (relation == Modifier::eq) ? 1 : 0}};
      return {.test = Test{difference, outcomes, type_.width}};
    }
    Known known{.test = Test{left->plus(*right, -1), outcomes}};
    const Wide low = ranges_.lowest(known.test->difference);
    const Wide high = ranges_.highest(known.test->difference);
    const ptx::Outcomes possible =
        (low < 0 ? ptx::kLess : 0) | (low <= 0 && high >= 0 ? ptx::kEqual : 0) | (high > 0 ? ptx::kGreater : 0);
    if ((possible & outcomes) == 0 || (possible & ~outcomes) == 0) known.bits = {(possible & outcomes) != 0 ? 1 : 0};
    return known;
  }

  static Known sum(const Known& a, const Known& b, int sign) {
    const auto& low_of_a = a.bits ? a.bits : a.low_word;
    const auto& low_of_b = b.bits ? b.bits : b.low_word;
    if (!a.object && !b.object && (!a.bits || !b.bits) && low_of_a && low_of_b)
      return {.low_word = low_of_a->plus(*low_of_b, sign)};
    const bool cancels = sign < 0 && a.object == b.object;
    if (b.object && !cancels && (a.object || sign < 0)) return {};
    return {a.bits && b.bits ? std::optional(a.bits->plus(*b.bits, sign)) : std::nullopt, cancels    ? std::nullopt
                                                                                          : a.object ? a.object
                                                                                                     : b.object};
  }

  std::optional<Affine> product() {
    if (instruction_.has(Modifier::hi)) return std::nullopt;
    const bool is_wide = instruction_.has(Modifier::wide);
    const auto a = is_wide ? integer(0) : bits(0);
    const auto b = is_wide ? integer(1) : bits(1);
    if (!a || !b || (!a->is_constant() && !b->is_constant())) return std::nullopt;
    return a->is_constant() ? b->times(a->constant) : a->times(b->constant);
  }

  std::optional<Affine> quotient(std::optional<std::int64_t> divisor, bool rounds_down) {
    const std::optional<Affine> dividend = integer(0);
    if (!dividend || !divisor || *divisor <= 0) return std::nullopt;
    if (!rounds_down && ranges_.lowest(*dividend) < 0)
      return dividend->is_constant() ? std::optional(Affine{dividend->constant / *divisor}) : std::nullopt;
    if (auto exact = dividend->over(*divisor)) return exact;
    return within(floor_divide(ranges_.lowest(*dividend), *divisor),
                  floor_divide(ranges_.highest(*dividend), *divisor));
  }

  std::optional<Affine> remainder(const std::optional<Affine>& dividend, std::int64_t divisor) {
    if (!dividend || divisor <= 0 || ranges_.lowest(*dividend) < 0) return std::nullopt;
    if (ranges_.highest(*dividend) < divisor) return dividend;
    if (const auto exact = dividend->over(divisor)) return dividend->plus(*exact, -divisor);
    return within(0, divisor - 1);
  }

  std::optional<Affine> extremum(bool is_least) {
    const std::optional<Affine> a = integer(0);
    const std::optional<Affine> b = integer(1);
    if (!a || !b || !is_modest(*a) || !is_modest(*b)) return std::nullopt;
    if (ranges_.highest(a->plus(*b, -1)) <= 0) return is_least ? a : b;
    if (ranges_.highest(b->plus(*a, -1)) <= 0) return is_least ? b : a;
    if (!is_least)
      return within(std::max(ranges_.lowest(*a), ranges_.lowest(*b)),
                    std::max(ranges_.highest(*a), ranges_.highest(*b)));
    // A ceiling may hold only earlier atoms.
    std::vector ceilings{*a, *b};
    std::erase_if(ceilings, [&](const Affine& each) { return each.is_constant() || each.terms.back().atom >= own_; });
    return within(std::min(ranges_.lowest(*a), ranges_.lowest(*b)), std::min(ranges_.highest(*a), ranges_.highest(*b)),
                  std::move(ceilings));
  }

  std::optional<Affine> bitwise() {
    const std::optional<std::int64_t> mask = constant(1);
    const std::optional<Affine> a = bits(0);
    if (!mask) return std::nullopt;
    if (const auto x = constant(0)) {
      const Opcode opcode = instruction_.opcode;
      return Affine{opcode == Opcode::and_ ? *x & *mask : opcode == Opcode::or_ ? *x | *mask : *x ^ *mask};
    }
    if (*mask < 0 || *mask >= Ranges::kLargest) return std::nullopt;
    const auto next = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(*mask) + 1));
    // Compilers write `2 * i + 1` as `2 * i | 1`.
    if (instruction_.opcode != Opcode::and_)
      return a && a->over(next) && (a->constant & *mask) == 0 ? std::optional(a->plus(*mask)) : std::nullopt;
    const auto exact = next == *mask + 1 ? remainder(integer(0), next) : std::nullopt;
    return exact ? exact : within(0, *mask);
  }

  std::optional<Affine> conversion() {
    const ptx::OperandType to = instruction_.types[0];
    if (to.width == 32 && type_.width == 64 && !sources_[0].bits) return sources_[0].low_word;
    std::optional<Affine> source = to.width <= type_.width ? bits(0) : integer(0);
    // A register is at least 16 bits wide, so a narrower result is extended.
    if (to.width < 32) return source ? ranges_.as_integer(*source, to.width, to.is_signed()) : std::nullopt;
    return source;
  }

  std::optional<Affine> number() {
    const std::optional<Affine> a = sources_.empty() ? std::nullopt : bits(0);
    const bool is_shift = instruction_.is_any({Opcode::shl, Opcode::shr});
    const std::int64_t amount = is_shift ? constant(1).value_or(-1) : -1;
    const auto power =
        amount >= 0 && amount < std::min(type_.width, 63U) ? std::optional(std::int64_t{1} << amount) : std::nullopt;
    switch (instruction_.opcode) {
      case Opcode::neg: return a ? std::optional(a->times(-1)) : std::nullopt;
      case Opcode::not_: return a ? std::optional(a->times(-1).plus(-1)) : std::nullopt;
      case Opcode::shl: return a && power ? std::optional(a->times(*power)) : std::nullopt;
      case Opcode::shr: return quotient(power, true);
      case Opcode::div: return quotient(constant(1), false);
      case Opcode::rem: return remainder(integer(0), constant(1).value_or(0));
      case Opcode::mul: return product();
      case Opcode::min: return extremum(true);
      case Opcode::max: return extremum(false);
      case Opcode::and_:
      case Opcode::or_:
      case Opcode::xor_: return bitwise();
      case Opcode::cvt: return conversion();
      default: return std::nullopt;
    }
  }

  const ptx::Instruction& instruction_;
  ptx::OperandType type_;
  std::span<const Known> sources_;
  Atom own_;
  Ranges& ranges_;
};

}  // namespace

Known either(const Known& a, const Known& b) {
  const bool is_alike = a.object == b.object;
  // A pointer that may be null can reach no other object.
  const auto is_null = [](const Known& each) { return !each.object && each.bits == Affine(); };
  return {is_alike && a.bits == b.bits ? a.bits : std::nullopt,
          is_alike || is_null(b) ? a.object
          : is_null(a)           ? b.object
                                 : std::nullopt,
          a.test == b.test ? a.test : std::nullopt, a.is_from_memory || b.is_from_memory};
}

Known result_of(const ptx::Instruction& instruction, std::span<const Known> sources, Atom own, Ranges& ranges) {
  Known result = Operation(instruction, sources, own, ranges).result();
  result.is_from_memory = std::ranges::any_of(sources, &Known::is_from_memory);
  return result;
}

}  // namespace kerneq::plain
