// Normal forms for what a compiler changes in a function's body once it knows the arguments: signs move outwards,
// constants to the right, and offsets to the end of a sum.

#include <utility>

#include "ptx/maths/values.h"

namespace kerneq::ptx::maths {
namespace {

using Normal = std::optional<Value>;

class Normaliser {
 public:
  Normaliser(Values& values, Node& node)
      : values_(values), node_(node), op_(node.op), a_(node.sources.front()), b_(node.sources.back()) {}

  Normal run() {
    if (op_ == Op::fadd || op_ == Op::fmul || op_ == Op::feq || op_ == Op::add || op_ == Op::mul || op_ == Op::and_ ||
        op_ == Op::or_ || op_ == Op::xor_ || op_ == Op::eq) {
      const auto rank = [&](Value value) { return std::pair(values_.as_constant(value).has_value(), value); };
      if (rank(b_) < rank(a_)) std::swap(a_, b_);
    }
    if (op_ == Op::fadd) return a_ == b_ ? Normal(make(Op::fmul, {a_, number(2)})) : std::nullopt;
    if (op_ == Op::fmul) return product();
    if (op_ == Op::abs) return magnitude();
    if (op_ == Op::copysign) return b_.is_flipped() ? Normal(make(op_, {a_, b_.plain()})) : odd();
    if (op_ == Op::widen || op_ == Op::narrow) return odd();
    if (op_ == Op::flt || op_ == Op::fle || op_ == Op::feq) return float_comparison();
    if (op_ == Op::lt_signed || op_ == Op::lt_unsigned) return word_comparison();
    if (op_ == Op::low || op_ == Op::high || op_ == Op::pack) return halves();
    if (op_ == Op::add || op_ == Op::neg) return sum();
    return with_constant();
  }

 private:
  Value make(Op op, Sources sources) { return values_.make(op, node_.bits, std::move(sources)); }
  Value number(double value) { return values_.constant(node_.bits, encode_float(node_.bits, value)); }
  [[nodiscard]] bool is(Value value, Op op) const { return !value.is_flipped() && values_[value].op == op; }
  [[nodiscard]] Value source(Value value, std::size_t at) const { return values_[value].sources[at]; }

  /// For an operation that passes on the sign of its first operand.
  Normal odd() {
    if (!a_.is_flipped()) return std::nullopt;
    a_ = a_.plain();
    return values_.make(node_).flipped();
  }

  Normal product() {
    if (a_.is_flipped() || b_.is_flipped())
      return make(Op::fmul, {a_.plain(), b_.plain()}).flipped(a_.is_flipped() != b_.is_flipped());
    if (b_ == number(1)) return a_;
    if (a_ == b_ && is(a_, Op::abs)) return make(Op::fmul, {source(a_, 0), source(a_, 0)});
    return std::nullopt;
  }

  Normal magnitude() {
    a_ = a_.plain();
    if (is(a_, Op::abs) || (is(a_, Op::fmul) && source(a_, 0) == source(a_, 1))) return a_;
    if (is(a_, Op::widen)) return make(Op::widen, {values_.make(Op::abs, 32, {source(a_, 0)})});
    return std::nullopt;
  }

  /// The float that a double was widened from, or that it equals.
  Normal narrowed(Value value) {
    if (is(value.plain(), Op::widen)) return source(value, 0).flipped(value.is_flipped());
    const auto bits = values_.as_constant(value);
    if (!bits || values_[value].bits != 64) return std::nullopt;
    const std::uint64_t narrow = encode_float(32, decode_float(64, *bits));
    return encode_float(64, decode_float(32, narrow)) == *bits ? Normal(values_.constant(32, narrow)) : std::nullopt;
  }

  Normal float_comparison() {
    if (const Normal a = narrowed(a_), b = narrowed(b_); a && b) return make(op_, {*a, *b});
    for (Value* side : {&a_, &b_}) {
      if (values_.as_constant(side->plain()) == 0) *side = side->plain();
    }
    const bool is_negative = values_.as_constant(a_) ? b_.is_flipped() : a_.is_flipped();
    if (is_negative && (values_.as_constant(a_) || values_.as_constant(b_)))
      return make(op_, {b_.flipped(), a_.flipped()});
    return std::nullopt;
  }

  Normal word_comparison() {
    const unsigned bits = values_[a_].bits;
    const auto bound = values_.as_constant(a_);
    if (!bound || *bound == (op_ == Op::lt_signed ? top_bit(bits) - 1 : low_mask(bits))) return std::nullopt;
    return make(op_, {b_, values_.constant(bits, *bound + 1)}).flipped();
  }

  Normal halves() {
    if (op_ == Op::pack) {
      if (b_.is_flipped()) return make(Op::pack, {a_, b_.plain()}).flipped();
      return is(a_, Op::low) && is(b_, Op::high) && source(a_, 0) == source(b_, 0) ? Normal(source(a_, 0))
                                                                                   : std::nullopt;
    }
    if (op_ == Op::low) a_ = a_.plain();
    if (is(a_, Op::pack)) return source(a_, op_ == Op::low ? 0 : 1);
    return odd();
  }

  [[nodiscard]] bool has_offset(Value value) const {
    return is(value, Op::add) && values_.as_constant(source(value, 1));
  }

  Normal sum() {
    if (op_ == Op::neg) {
      if (is(a_, Op::neg)) return source(a_, 0);
      if (!has_offset(a_)) return std::nullopt;
      return make(Op::add, {make(Op::neg, {source(a_, 0)}), make(Op::neg, {source(a_, 1)})});
    }
    if (values_.as_constant(b_) == 0) return a_;
    if (has_offset(b_)) return make(Op::add, {make(Op::add, {a_, source(b_, 0)}), source(b_, 1)});
    if (!has_offset(a_)) return std::nullopt;
    if (values_.as_constant(b_)) return make(Op::add, {source(a_, 0), make(Op::add, {source(a_, 1), b_})});
    return make(Op::add, {make(Op::add, {source(a_, 0), b_}), source(a_, 1)});
  }

  Normal with_constant() {
    const auto bits = node_.sources.size() == 2 ? values_.as_constant(b_) : std::nullopt;
    if (!bits) return std::nullopt;
    if (op_ == Op::xor_ && *bits == top_bit(node_.bits)) return a_.flipped();
    if (op_ == Op::and_ && *bits == top_bit(node_.bits) - 1) return make(Op::abs, {a_});
    if (op_ == Op::and_ && *bits == 0) return b_;
    if ((op_ == Op::or_ || op_ == Op::xor_ || op_ == Op::shl || op_ == Op::shr_unsigned) && *bits == 0) return a_;
    return std::nullopt;
  }

  Values& values_;
  Node& node_;
  Op op_;
  Value& a_;
  Value& b_;
};

}  // namespace

std::optional<Value> normalise(Values& values, Node& node) { return Normaliser(values, node).run(); }

}  // namespace kerneq::ptx::maths
