#include "decide/fingerprint/meaning.h"

#include <array>
#include <cmath>
#include <optional>

#include "decide/fingerprint/needs.h"
#include "term/evaluate.h"

namespace kerneq::decide {
namespace {

using eval::Domain;
using eval::Value;
using term::Cone;
using term::Op;
using term::Sort;
using term::TermId;

/// Tells the hashed functions apart: 7 bits for the operation and for each width, and 8 for the rest.
constexpr std::uint32_t key_of(Op op, unsigned width = 0, unsigned operand_width = 0, unsigned detail = 0) {
  return static_cast<std::uint32_t>(op) | width << 7U | operand_width << 14U | detail << 21U;
}

constexpr std::uint32_t kElementKey = key_of(Op::max, 0, 0, 1);
/// The detail of a comparison that hashes both its operands.
constexpr unsigned kNotFinite = 1;

class Compiler {
 public:
  Compiler(const term::Store& store, const Cone& cone, const Extrema& extrema, Compiled& compiled)
      : store_(store),
        cone_(cone),
        extrema_(extrema),
        compiled_(compiled),
        program_(compiled.program),
        set_sums_(extrema.sets().count()) {}

  void compile(Cone::Position position, Domain domain) {
    position_ = position;
    term_ = cone_.term(position);
    operands_ = cone_.operands(position);
    domain_ = domain;
    std::vector<Value>& values = values_[static_cast<std::size_t>(domain)];
    values.resize(cone_.size());
    values[position] = term::evaluate(store_, term_, *this);
  }

  [[nodiscard]] Value at(Cone::Position position, Domain domain = Domain::values) const {
    return values_[static_cast<std::size_t>(domain)][position];
  }

  // The domain of `term::evaluate`.
  Value operator[](std::size_t i) const { return operand(i); }
  Value leaf() {
    if (!term_.is_variable()) return constant();
    return program_.variable(domain_, program_.stream(static_cast<std::uint32_t>(term_.stream())), term_.offset());
  }
  static Value meaningless() { throw Undecided("a value with no meaning over the reals reached the identity test"); }
  Value select(Value condition, Value x, Value y) { return add(y, multiply(condition, subtract(x, y))); }
  Value element() { return opaque(); }

  Value add(Value x, Value y) { return program_.add(x, y); }
  Value subtract(Value x, Value y) { return program_.subtract(x, y); }
  Value multiply(Value x, Value y) { return program_.multiply(x, y); }
  Value divide(Value dividend, Value divisor) {
    const auto [known, is_new] = divisor_outputs_.try_emplace(divisor);
    if (is_new) known->second = program_.output(divisor);
    compiled_.divisors.push_back({position_, known->second});
    return multiply(dividend, program_.invert(divisor));
  }
  Value negate(Value x) { return program_.negate(x); }
  Value sum() {
    return program_.sum(domain_, operands_, [this](Cone::Position factor) { return at(factor, domain_); });
  }
  Value max(Value /*x*/, Value /*y*/) { return extremum(); }
  Value min(Value /*x*/, Value /*y*/) { return extremum(); }
  Value power(Value /*x*/, Value /*y*/) { return opaque(); }
  Value function(Op op, Value /*x*/) {
    if (op == Op::abs) return extremum();
    if (op == Op::exp) return exp(exponent());
    if (op == Op::exp2) return exp(multiply(ln2(Domain::exponents), exponent()));
    if (op == Op::log2) return divide(hash(key_of(Op::log), argument(0)), ln2(domain_));
    return op == Op::tanh ? tanh() : opaque();
  }
  Value round(Value /*x*/, term::Stamp /*stamp*/) { return opaque(); }

  Value from_integer(Value /*x*/, unsigned /*width*/, bool /*is_signed*/) { return opaque(); }
  Value from_bits(Value /*x*/, Type /*format*/) { return opaque(); }
  Value to_integer(Value /*x*/, unsigned /*width*/, bool /*is_signed*/) { return opaque(); }
  Value to_bits(Value /*x*/, Type /*format*/) { return opaque(); }
  Value word(Op op, Value x, Value y) {
    if (op == Op::word_add) return add(x, y);
    if (op == Op::word_subtract) return subtract(x, y);
    if (op == Op::word_multiply) return multiply(x, y);
    if (op == Op::word_and || op == Op::word_or || op == Op::word_xor) return symmetric_hash(key());
    if (!is_polynomial_packing(store_, term_)) return opaque();
    return op == Op::extract ? x : above_constant();
  }

  Value negation(Value a) { return subtract(number(1), a); }
  Value both(Value a, Value b) { return multiply(a, b); }
  Value either(Value a, Value b) { return add(a, multiply(b, negation(a))); }
  Value compare_reals(Op op, Value /*x*/, Value /*y*/) {
    constexpr std::uint64_t kMayNotBeFinite = TermId::kPartial | TermId::kNonFinite;
    const bool is_symmetric = op == Op::equal || op == Op::differs;
    if (cone_.term(operands_[0]).has(kMayNotBeFinite) || cone_.term(operands_[1]).has(kMayNotBeFinite)) {
      const std::uint32_t key = key_of(op, 0, 0, kNotFinite);
      return is_symmetric ? symmetric_hash(key) : program_.hash(domain_, key, argument(0), argument(1));
    }
    const Value test = is_symmetric ? hash(key_of(Op::equal), squared_difference())
                                    : hash(key_of(Op::less), op == Op::less ? difference(0, 1) : difference(1, 0));
    return op == Op::less || op == Op::equal ? test : negation(test);
  }
  Value compare_words(Op op, Value /*x*/, Value /*y*/) {
    return op == Op::word_equal ? hash(key(), squared_difference()) : opaque();
  }

 private:
  [[nodiscard]] Value operand(std::size_t i) const { return at(operands_[i], domain_); }
  [[nodiscard]] Value argument(std::size_t i) const { return at(operands_[i], Domain::values); }
  [[nodiscard]] Value exponent() const { return at(operands_[0], Domain::exponents); }
  Value number(Number value) { return program_.constant(domain_, value); }
  Value difference(std::size_t i, std::size_t j) { return subtract(argument(i), argument(j)); }
  Value squared_difference() {
    const Value gap = difference(0, 1);
    return program_.multiply(gap, gap);
  }

  Value constant() {
    if (term_.sort() == Sort::truth) return number(term_ == term::kTrue ? 1 : 0);
    if (term_.sort() == Sort::word) {
      // Signed, so that adding all ones is subtracting one.
      return number(static_cast<Number>(sign_extend(store_.word_value(term_).value(), store_.width(term_))));
    }
    if (term_.has(TermId::kNonFinite)) {
      return hash(key_of(Op::constant), program_.constant(Domain::values, term_.index()));
    }
    return number(store_.literal_value(term_).value());
  }

  Value exp(Value exponent) {
    const Value power = program_.exp(exponent);
    return domain_ == Domain::values ? power : hash(key_of(Op::exp), power);
  }

  Value ln2(Domain domain) {
    std::optional<Value>& known = ln2_[static_cast<std::size_t>(domain)];
    if (!known) {
      const Value two = program_.constant(Domain::values, 2);
      known = program_.hash(domain, key_of(Op::log), two, two);
    }
    return *known;
  }

  Value tanh() {
    const Value divisor = program_.add(exp(program_.add(exponent(), exponent())), number(1));
    return negation(divide(number(2), divisor));
  }

  Value above_constant() {
    const TermId low = cone_.term(operands_[1]);
    const Value high = program_.multiply(operand(0), number(std::ldexp(1.0, static_cast<int>(store_.width(low)))));
    return program_.add(high, number(static_cast<Number>(store_.word_value(low).value())));
  }

  Value extremum() {
    const Extremum& extremum = extrema_.at(position_);
    const Sets& sets = extrema_.sets();
    if (sets[extremum.set].size == 1) return operand(0);
    std::optional<Value>& known = set_sums_[static_cast<std::size_t>(extremum.set)];
    if (!known && sets[extremum.set].size == sets[extremum.left].size + sets[extremum.right].size) {
      const Value left = sum_over(extremum.left);
      known = program_.add(left, sum_over(extremum.right));
    }
    // The sum alone would make max(a, b) + max(c, d) equal max(a, c) + max(b, d).
    const Value greatest = hash(key_of(Op::max), sum_over(extremum.set));
    return extremum.negated ? program_.negate(greatest) : greatest;
  }

  /// The sum of a hash of each element. It recurses over a trie, 32 deep at most.
  Value sum_over(SetId set) {
    std::optional<Value>& known = set_sums_[static_cast<std::size_t>(set)];
    if (known) return *known;
    const Sets::Node& node = extrema_.sets()[set];
    if (node.size > 1) {
      const Value low = sum_over(node.low);
      return known.emplace(program_.add(low, sum_over(node.high)));
    }
    const Element element = node.prefix;
    const Value value = is_negated(element) ? program_.negate(at(position_of(element))) : at(position_of(element));
    compiled_.elements.push_back({element, program_.output(value)});
    return known.emplace(program_.hash(Domain::values, kElementKey, value, value));
  }

  Value hash(std::uint32_t key, Value value) { return program_.hash(domain_, key, value, value); }

  /// Two numbers' sum and product determine them, but for their order.
  Value symmetric_hash(std::uint32_t key) {
    const Value sum = program_.add(argument(0), argument(1));
    return program_.hash(domain_, key, sum, program_.multiply(argument(0), argument(1)));
  }

  Value opaque() { return program_.hash(domain_, key(), argument(0), argument(operands_.size() - 1)); }

  [[nodiscard]] std::uint32_t key() const {
    const auto width = [this](TermId term) { return term.sort() == Sort::word ? store_.width(term) : 0; };
    const Op op = store_.op(term_);
    unsigned detail = width(cone_.term(operands_.back()));
    if (op == Op::extract) detail = store_.first_bit(term_);
    if (op == Op::from_bits || op == Op::to_bits) detail = static_cast<unsigned>(store_.format(term_));
    return key_of(op, width(term_), width(cone_.term(operands_.front())), detail);
  }

  const term::Store& store_;
  const Cone& cone_;
  const Extrema& extrema_;
  Compiled& compiled_;
  eval::Program& program_;
  std::array<std::vector<Value>, 2> values_;  ///< by domain, then position
  std::array<std::optional<Value>, 2> ln2_;
  std::vector<std::optional<Value>> set_sums_;
  absl::flat_hash_map<Value, std::uint32_t> divisor_outputs_;

  // The term that is being compiled.
  Cone::Position position_ = 0;
  TermId term_;
  std::span<const Cone::Position> operands_;
  Domain domain_ = Domain::values;
};

void make_room(eval::Program& program, const Cone& cone, const Budget& budget) {
  std::size_t operands = 0;
  for (Cone::Position position = 0; position < cone.size(); ++position) operands += cone.operands(position).size();
  const std::size_t instructions = std::size_t{2} * cone.size();
  budget.reserve(instructions * sizeof(eval::Instruction) + operands * sizeof(std::uint32_t));
  program.reserve(instructions, operands);
}

}  // namespace

Compiled compile(const term::Store& store, const Cone& cone, std::span<const TermId> roots, bool inner_nodes,
                 const Extrema& extrema, const Budget& budget) {
  const std::vector<std::uint8_t> needs = find_needs(store, cone, roots, inner_nodes, extrema);
  Compiled compiled;
  make_room(compiled.program, cone, budget);
  Compiler compiler(store, cone, extrema, compiled);
  for (Cone::Position position = 0; position < cone.size(); ++position) {
    budget.poll();
    if ((needs[position] & kAsValue) != 0) compiler.compile(position, Domain::values);
    if ((needs[position] & kAsExponent) != 0) compiler.compile(position, Domain::exponents);
    if ((needs[position] & kAsOutput) != 0) {
      compiled.terms.push_back({position, compiled.program.output(compiler.at(position))});
    }
  }
  for (const TermId root : roots) compiled.roots.push_back(compiler.at(cone.position(root)));
  return compiled;
}

}  // namespace kerneq::decide
