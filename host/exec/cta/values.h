// Turns values into terms and back, and does what is done to any value whatever it means: choosing, cutting, joining.
//
// A term cannot drift, so making one of a concrete value pins it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "exec/cta/accumulators.h"
#include "exec/cta/couple.h"
#include "exec/cta/value.h"
#include "exec/grid/template.h"
#include "term/marks.h"
#include "term/sum.h"

#include "term/stamp.h"

namespace kerneq::exec {

class Values {
 public:
  Values(term::Store& store, Drifts& drifts) : store_(store), drifts_(drifts), accumulators_(store), marks_(store) {}

  [[nodiscard]] term::Store& store() { return store_; }
  [[nodiscard]] Drifts& drifts() { return drifts_; }
  [[nodiscard]] Accumulators& accumulators() { return accumulators_; }
  [[nodiscard]] term::Marks& marks() { return marks_; }
  /// Bounds on the magnitudes of words that are too deep to be seen at a glance.
  [[nodiscard]] absl::flat_hash_map<term::TermId, std::int64_t>& magnitudes() { return magnitudes_; }

  /// The value over the reals, without its machine value.
  [[nodiscard]] term::TermId real(const Value& value, Type format) {
    return value.tag.kind == Kind::real && value.tag.format == format ? value.term() : real_slowly(value, format);
  }
  [[nodiscard]] term::TermId word(const Value& value, unsigned width);
  [[nodiscard]] term::TermId truth(const Value& value);
  /// As a tensor of `type` holds it.
  [[nodiscard]] term::TermId element(const Value& value, Type type);
  /// The bits on the machine, if they are known. It pins them.
  [[nodiscard]] std::optional<std::uint64_t> known_bits(const Value& value) {
    if (value.tag.kind == Kind::rounded) return store_.word_value(store_.operands(value.term())[1]);
    if (!value.is_concrete()) return std::nullopt;
    drifts_.pin(value.tag.drift);
    return value.bits;
  }

  [[nodiscard]] Value of_real(term::TermId real, Type format);
  [[nodiscard]] Value stamped(const Value& value, term::Stamp stamp);
  /// The result of arithmetic on a term. A 0 stays a term, since nothing has kept its sign.
  [[nodiscard]] Value of_result(term::TermId real, Type format) {
    return real == term::kZero ? Value{real.bits(), Tag::of(Kind::real, format)} : of_real(real, format);
  }
  /// Terms do not show conversions, so this keeps the narrowest format that a float may have been through.
  void note_format(Type format) {
    if (precision(format) < precision(narrowest_)) narrowest_ = format;
  }
  [[nodiscard]] Type narrowest_format() const { return narrowest_; }
  /// The value as an arm of a select, which leaves its machine value behind.
  [[nodiscard]] term::TermId arm(const Value& value, Type format) {
    has_rounded_arms_ |= value.tag.kind == Kind::rounded;
    return real(value, format);
  }
  [[nodiscard]] bool has_rounded_arms() const { return has_rounded_arms_; }
  /// A concrete float with this value over the reals, and these bits on the machine.
  [[nodiscard]] Value of_rounded(term::TermId exact, Type format, std::uint64_t bits);
  [[nodiscard]] Value of_word(term::TermId word);
  [[nodiscard]] static Value of_truth(term::TermId truth);
  [[nodiscard]] Value of_element(term::TermId element, Type type) {
    return is_float(type) ? of_real(element, type) : of_word(element);
  }
  [[nodiscard]] Value mark(unsigned width, std::uint64_t cause) {
    return of_word(store_.mark(term::Sort::word, width, cause));
  }
  /// The same value, with an accumulator or a product made into a term.
  [[nodiscard]] Value settled(const Value& value) {
    const bool is_pending = value.tag.kind == Kind::sum || value.tag.kind == Kind::product;
    return is_pending ? of_result(real(value, value.tag.format), value.tag.format) : value;
  }

  [[nodiscard]] Value select(term::TermId condition, const Value& then, const Value& otherwise, unsigned width);
  [[nodiscard]] Value extract(const Value& value, unsigned width, unsigned first_bit, unsigned bits) {
    if (bits == width) return value;
    if (value.tag.kind != Kind::pair || 2 * bits != width || (first_bit != 0 && first_bit != bits))
      return extract_slowly(value, width, first_bit, bits);
    return {(first_bit == 0 ? couple::first(value) : couple::second(value)).bits(),
            Tag::of(Kind::real, value.tag.format)};
  }
  [[nodiscard]] Value concat(const Value& high, unsigned high_width, const Value& low, unsigned low_width) {
    if (low.tag.kind == Kind::real && high.tag == low.tag && couple::admits(low.term()) && couple::admits(high.term()))
      return couple::make(Kind::pair, low.tag.format, low.term(), high.term());
    return concat_slowly(high, high_width, low, low_width);
  }
  /// For the operations and comparisons of `term::word_result`.
  [[nodiscard]] Value word_operation(term::Op op, const Value& x, const Value& y, unsigned width);
  /// sum + left * right
  [[nodiscard]] Value accumulate(Type format, const Value& sum, term::TermId left, term::TermId right) {
    const Tag tag = Tag::of(Kind::sum, format);
    if (sum.tag != tag || left.has(term::TermId::kNonFinite) || right.has(term::TermId::kNonFinite))
      return start_sum(format, sum, left, right);
    if (term::vanishes(left, right)) return sum;
    return {static_cast<std::uint64_t>(accumulators_.append(Accumulator(sum.bits), left, right)), tag};
  }
  /// The result of a commuting atomic. `width` is a multiple of its type's.
  [[nodiscard]] Value combine(const Update& update, const Value& old, const Value& operand, unsigned width);
  /// The condition under which two values may not be the same.
  [[nodiscard]] term::TermId may_differ(const Value& a, const Value& b, unsigned width);

 private:
  std::optional<Value> widened(term::TermId word);
  Value start_sum(Type format, const Value& sum, term::TermId left, term::TermId right);
  term::TermId real_slowly(const Value& value, Type format);
  Value extract_slowly(const Value& value, unsigned width, unsigned first_bit, unsigned bits);
  Value concat_slowly(const Value& high, unsigned high_width, const Value& low, unsigned low_width);
  std::optional<term::TermId> as_real_too(const Value& value, Type format);
  std::optional<Type> orders_as_floats(const Update& update, const Value& a, const Value& b);
  [[nodiscard]] bool may_be_nan(term::TermId real) const;
  Value combine_floats(const Update& update, const Value& old, const Value& operand);

  term::Store& store_;
  Drifts& drifts_;
  Accumulators accumulators_;
  term::Marks marks_;
  absl::flat_hash_map<term::TermId, std::int64_t> magnitudes_;
  struct {
    std::uint64_t bits = 0;
    Type format = Type::f32;
    term::TermId term = term::kZero;
  } last_literal_;
  Type narrowest_ = Type::f64;
  bool has_rounded_arms_ = false;
};

}  // namespace kerneq::exec
