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
    if (op_ == "fadd" || op_ == "fmul" || op_ == "feq" || op_ == "add" || op_ == "mul" || op_ == "and" || op_ == "or" ||
        op_ == "xor" || op_ == "eq") {
      const auto rank = [&](Value value) { return std::pair(values_.as_constant(value).has_value(), value); };
      if (rank(b_) < rank(a_)) std::swap(a_, b_);
    }
    if (op_ == "fadd") return a_ == b_ ? Normal(make("fmul", {a_, number(2)})) : std::nullopt;
    if (op_ == "fmul") return product();
    if (op_ == "abs") return magnitude();
    if (op_ == "copysign") return b_.is_flipped() ? Normal(make(op_, {a_, b_.plain()})) : odd();
    if (op_ == "cvt.f64.f32" || op_ == "cvt.f32.f64") return odd();
    if (op_ == "flt" || op_ == "fle" || op_ == "feq") return float_comparison();
    if (op_ == "lt.s" || op_ == "lt.u") return word_comparison();
    if (op_ == "low" || op_ == "high" || op_ == "pack") return halves();
    if (op_ == "add" || op_ == "neg") return sum();
    return with_constant();
  }

 private:
  Value make(std::string_view op, Sources sources) { return values_.make(op, node_.bits, std::move(sources)); }
  Value number(double value) { return values_.constant(node_.bits, encode_float(node_.bits, value)); }
  [[nodiscard]] bool is(Value value, std::string_view op) const {
    return !value.is_flipped() && values_[value].op == op;
  }
  [[nodiscard]] Value source(Value value, std::size_t at) const { return values_[value].sources[at]; }

  /// For an operation that passes on the sign of its first operand.
  Normal odd() {
    if (!a_.is_flipped()) return std::nullopt;
    a_ = a_.plain();
    return values_.make(node_).flipped();
  }

  Normal product() {
    if (a_.is_flipped() || b_.is_flipped())
      return make("fmul", {a_.plain(), b_.plain()}).flipped(a_.is_flipped() != b_.is_flipped());
    if (b_ == number(1)) return a_;
    if (a_ == b_ && is(a_, "abs")) return make("fmul", {source(a_, 0), source(a_, 0)});
    return std::nullopt;
  }

  Normal magnitude() {
    a_ = a_.plain();
    if (is(a_, "abs") || (is(a_, "fmul") && source(a_, 0) == source(a_, 1))) return a_;
    if (is(a_, "cvt.f64.f32")) return make("cvt.f64.f32", {values_.make("abs", 32, {source(a_, 0)})});
    return std::nullopt;
  }

  /// The float that a double was widened from, or that it equals.
  Normal narrowed(Value value) {
    if (is(value.plain(), "cvt.f64.f32")) return source(value, 0).flipped(value.is_flipped());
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
    if (!bound || *bound == (op_ == "lt.s" ? top_bit(bits) - 1 : all_bits(bits))) return std::nullopt;
    return make(op_, {b_, values_.constant(bits, *bound + 1)}).flipped();
  }

  Normal halves() {
    if (op_ == "pack") {
      if (b_.is_flipped()) return make("pack", {a_, b_.plain()}).flipped();
      return is(a_, "low") && is(b_, "high") && source(a_, 0) == source(b_, 0) ? Normal(source(a_, 0)) : std::nullopt;
    }
    if (op_ == "low") a_ = a_.plain();
    if (is(a_, "pack")) return source(a_, op_ == "low" ? 0 : 1);
    return odd();
  }

  [[nodiscard]] bool has_offset(Value value) const { return is(value, "add") && values_.as_constant(source(value, 1)); }

  Normal sum() {
    if (op_ == "neg") {
      if (is(a_, "neg")) return source(a_, 0);
      if (!has_offset(a_)) return std::nullopt;
      return make("add", {make("neg", {source(a_, 0)}), make("neg", {source(a_, 1)})});
    }
    if (values_.as_constant(b_) == 0) return a_;
    if (has_offset(b_)) return make("add", {make("add", {a_, source(b_, 0)}), source(b_, 1)});
    if (!has_offset(a_)) return std::nullopt;
    if (values_.as_constant(b_)) return make("add", {source(a_, 0), make("add", {source(a_, 1), b_})});
    return make("add", {make("add", {source(a_, 0), b_}), source(a_, 1)});
  }

  Normal with_constant() {
    const auto bits = node_.sources.size() == 2 ? values_.as_constant(b_) : std::nullopt;
    if (!bits) return std::nullopt;
    if (op_ == "xor" && *bits == top_bit(node_.bits)) return a_.flipped();
    if (op_ == "and" && *bits == top_bit(node_.bits) - 1) return make("abs", {a_});
    if (op_ == "and" && *bits == 0) return b_;
    if ((op_ == "or" || op_ == "xor" || op_ == "shl" || op_ == "shr.u") && *bits == 0) return a_;
    return std::nullopt;
  }

  Values& values_;
  Node& node_;
  std::string_view op_;
  Value& a_;
  Value& b_;
};

}  // namespace

std::optional<Value> normalise(Values& values, Node& node) { return Normaliser(values, node).run(); }

}  // namespace kerneq::ptx::maths
