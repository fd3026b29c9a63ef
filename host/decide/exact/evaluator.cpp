#include "decide/exact/evaluator.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "decide/exact/operations.h"
#include "term/evaluate.h"

namespace kerneq::exact {
namespace {

using term::Op;
using term::Sort;
using term::TermId;

constexpr std::uint64_t kWorkOfNode = 3;
constexpr std::size_t kMostTermsToShare = 512;

std::uint64_t work_of(const Value& result, Precision precision) {
  if (result.kind() == Value::Kind::ball) return precision / 8;
  return kWorkOfNode + (result.is_rational() ? result.rational().height() / 16 : 0);
}

Value as_element(const Tensor& tensor, Number value) {
  return is_float(tensor.type) ? Value::of(value) : Value::word(encode(tensor.type, value));
}

Value zero_like(TermId input) { return input.sort() == Sort::word ? Value::word(0) : Value(Rational()); }

/// `dominant` is the operand that decides alone: false for "and", true for "or".
Value connect(bool dominant, const Value& a, const Value& b) {
  Value decided = Value::truth(dominant);
  if (a.identical(decided) || b.identical(decided)) return decided;
  return a.is_known() && b.is_known() ? Value::truth(!dominant) : Value();
}

}  // namespace

Evaluator::Evaluator(const term::Store& store, std::span<const TermId> roots, const Budget& budget)
    : store_(store), budget_(budget), cone_(store, roots) {
  budget.reserve(std::uint64_t{cone_.size()} * (sizeof(Value) + 4 * sizeof(std::size_t)));
  values_.resize(cone_.size());
  stale_.assign(cone_.size(), 1);
  link_users();
  for (Position position = 0; position < cone_.size(); ++position) {
    if (store.op(cone_.term(position)) == Op::constant) values_[position] = compute(position);
  }
  find_variables(roots);
}

void Evaluator::find_variables(std::span<const TermId> roots) {
  is_read_.resize(cone_.size());
  for (const TermId root : roots) is_read_[cone_.position(root)] = true;
  std::vector<Position> found;
  for (Position position = cone_.size(); position-- > 0;) {
    const TermId term = cone_.term(position);
    const bool looks_up = store_.op(term) == Op::element;
    for (const Position operand : cone_.operands(position).subspan(looks_up ? 1 : 0)) is_read_[operand] = true;
    if (!store_.is_input(term) || !is_read_[position]) continue;
    (looks_up ? found : variables_).push_back(position);
    if (!looks_up) values_[position] = zero_like(term);
  }
  offers_.reserve(found.size());
  for (const Position lookup : found) offers_[lookup] = zero_like(cone_.term(lookup));
  // They come in long rising stretches, which a merge sort is quick on.
  std::ranges::reverse(variables_);
  std::ranges::stable_sort(variables_, {}, [&](Position position) {
    return TermId::variable(Sort::real, cone_.term(position).stream(), cone_.term(position).offset());
  });
  variables_.insert(variables_.end(), found.rbegin(), found.rend());
}

void Evaluator::link_users() {
  user_starts_.assign(std::size_t{cone_.size()} + 1, 0);
  for (Position user = 0; user < cone_.size(); ++user) {
    for (const Position operand : cone_.operands(user)) ++user_starts_[operand];
  }
  std::partial_sum(user_starts_.begin(), user_starts_.end(), user_starts_.begin());
  users_.resize(user_starts_.back());
  for (Position user = 0; user < cone_.size(); ++user) {
    for (const Position operand : cone_.operands(user)) users_[--user_starts_[operand]] = user;
  }
}

void Evaluator::assign(const Inputs& inputs) {
  given_.clear();
  for (const Tensor& tensor : store_.tensors()) {
    Given& given = given_.emplace_back();
    if (!tensor.values.empty()) continue;
    given.rest = as_element(tensor, inputs.value(tensor, -1));
    const auto listed = inputs.tensors.find(tensor.name);
    if (listed == inputs.tensors.end()) continue;
    for (const auto& [element, value] : listed->second.elements) given.listed[element] = as_element(tensor, value);
  }
  for (const Position variable : variables().first(variables_.size() - offers_.size())) {
    budget_.poll();
    replace(variable, given(cone_.term(variable)));
  }
  if (!offers_.empty()) first_stale_ = 0;
}

Value Evaluator::given(TermId variable) const {
  const Tensor& tensor = store_.tensor(variable);
  if (!tensor.values.empty()) return as_element(tensor, Inputs{}.value(tensor, variable.offset()));
  const Given& own = given_[store_.tensor_index(variable)];
  const auto listed = own.listed.find(variable.offset());
  return listed != own.listed.end() ? listed->second : own.rest;
}

void Evaluator::assign(Position variable, Number value) {
  replace(variable, as_element(store_.tensor(cone_.term(variable)), value));
}

void Evaluator::replace(Position leaf, Value value) {
  if (offers_.empty()) return settle(leaf, std::move(value));
  // Any lookup may now read another element, or find another value there.
  first_stale_ = std::min(first_stale_, lookups().front());
  if (!is_lookup(leaf)) return settle(leaf, std::move(value));
  offers_[leaf] = std::move(value);
}

void Evaluator::settle(Position position, Value value) {
  ++work_;
  if (value.identical(values_[position])) return;
  values_[position] = std::move(value);
  touch(position);
}

/// The variable for the element that a lookup reads. None if its index is unknown, or leads out of the tensor.
std::optional<TermId> Evaluator::looked_up(Position lookup) const {
  const TermId anchor = cone_.term(cone_.operands(lookup)[0]);
  const Value& index = values_[cone_.operands(lookup)[1]];
  const __int128_t element = __int128_t{anchor.offset()} + static_cast<std::int64_t>(index.bits());
  if (!index.is_known() || element < 0 || element >= store_.tensor(anchor).elements()) return std::nullopt;
  return store_.variable(anchor.stream(), static_cast<std::int64_t>(element));
}

Value Evaluator::look_up(Position lookup) {
  const std::optional<TermId> variable = looked_up(lookup);
  if (!variable) return {};
  if (cone_.contains(*variable) && is_read_[cone_.position(*variable)]) return values_[cone_.position(*variable)];
  if (!given_.empty()) return given(*variable);
  return offers_.at(claims_.try_emplace(*variable, lookup).first->second);
}

std::optional<std::int64_t> Evaluator::element_given(Position variable) {
  if (!is_lookup(variable)) return cone_.term(variable).offset();
  update();
  const std::optional<TermId> element = looked_up(variable);
  const auto claim = element ? claims_.find(*element) : claims_.end();
  return claim != claims_.end() && claim->second == variable ? std::optional(claim->first.offset()) : std::nullopt;
}

void Evaluator::touch(Position position) {
  for (std::size_t i = user_starts_[position]; i < user_starts_[position + 1]; ++i) {
    stale_[users_[i]] = 1;
    first_stale_ = std::min(first_stale_, users_[i]);
  }
}

void Evaluator::set_precision(Precision precision) {
  if (precision == precision_) return;
  precision_ = precision;
  known_.clear();
  balls_.clear();
  std::ranges::fill(stale_, 1);
  first_stale_ = 0;
}

bool Evaluator::sharpen() {
  update();
  const auto inexact = [](const Value& value) { return value.kind() == Value::Kind::ball || !value.is_known(); };
  if (precision_ >= kLastPrecision || std::ranges::none_of(values_, inexact)) return false;
  set_precision(4 * precision_);
  return true;
}

void Evaluator::update() {
  work_ += (cone_.size() - first_stale_) / 512;
  if (!offers_.empty() && first_stale_ <= lookups().front()) {
    claims_.clear();
    for (const Position lookup : lookups()) stale_[lookup] = 1;
  }
  while (const void* found = std::memchr(stale_.data() + first_stale_, 1, cone_.size() - first_stale_)) {
    budget_.poll();
    const auto position = static_cast<Position>(static_cast<const std::uint8_t*>(found) - stale_.data());
    first_stale_ = position + 1;
    stale_[position] = 0;
    if (cone_.operands(position).empty()) continue;
    Value value = compute(position);
    if (value.kind() == Value::Kind::ball && cone_.size() <= kMostTermsToShare)
      value = shared(position, std::move(value));
    work_ += cone_.operands(position).size() / 4 + work_of(value, precision_);
    settle(position, std::move(value));
  }
  first_stale_ = cone_.size();
}

struct Evaluator::Values {
  Evaluator& evaluator;
  Position position;
  TermId term = evaluator.cone_.term(position);
  std::span<const Position> operands = evaluator.cone_.operands(position);
  const term::Store& store = evaluator.store_;
  Precision precision = evaluator.precision_;

  using In = const Value&;
  In operator[](std::size_t i) const { return evaluator.values_[operands[i]]; }

  Value leaf() {
    if (term.sort() == Sort::truth) return Value::truth(term == term::kTrue);
    if (const auto bits = store.word_value(term)) return Value::word(*bits);
    return Value::of(store.literal_value(term).value());
  }
  static Value meaningless() { return {}; }
  static Value select(In condition, In x, In y) {
    if (condition.is_known()) return condition.is_true() ? x : y;
    return x.identical(y) ? x : Value();
  }
  Value element() { return evaluator.look_up(position); }

  Value add(In x, In y) { return real_binary(Op::add, x, y, precision); }
  Value subtract(In x, In y) { return real_binary(Op::subtract, x, y, precision); }
  Value multiply(In x, In y) { return real_binary(Op::multiply, x, y, precision); }
  Value divide(In x, In y) { return real_binary(Op::divide, x, y, precision); }
  Value negate(In x) { return real_unary(Op::negate, x, precision); }
  Value sum() { return evaluator.sum(operands); }
  Value max(In x, In y) { return real_binary(Op::max, x, y, precision); }
  Value min(In x, In y) { return real_binary(Op::min, x, y, precision); }
  Value power(In x, In y) { return real_binary(Op::pow, x, y, precision); }
  Value function(Op op, In x) { return evaluator.function(op, x); }
  Value round(In x, term::Stamp stamp) { return exact::round(x, stamp, precision); }

  static Value from_integer(In x, unsigned width, bool is_signed) {
    if (!x.is_known()) return {};
    return is_signed ? Value(Rational(sign_extend(x.bits(), width))) : Value::of(static_cast<Number>(x.bits()));
  }
  static Value from_bits(In x, Type format) {
    if (!x.is_known()) return {};
    const Number decoded = decode(format, x.bits());
    return std::isinf(decoded) ? Value::pole(decoded < 0 ? -1 : 1) : Value::of(decoded);
  }
  Value to_integer(In x, unsigned width, bool /*is_signed*/) {
    return exact::to_integer(store.op(term), x, width, precision);
  }
  static Value to_bits(In x, Type format) { return exact::to_bits(x, format); }
  Value word(Op /*op*/, In x, In y) {
    return x.is_known() && y.is_known() ? Value::word(term::concrete_result(store, term, x.bits(), y.bits())) : Value();
  }

  static Value negation(In a) { return a.is_known() ? Value::truth(a.is_false()) : Value(); }
  static Value both(In a, In b) { return connect(false, a, b); }
  static Value either(In a, In b) { return connect(true, a, b); }
  Value compare_reals(Op op, In x, In y) { return exact::compare_reals(op, x, y, precision); }
  Value compare_words(Op op, In x, In y) {
    const Value result = word(op, x, y);
    return result.is_known() ? Value::truth(result.bits() != 0) : Value();
  }
};

Value Evaluator::compute(Position position) {
  return term::evaluate(store_, cone_.term(position), Values{*this, position});
}

Value Evaluator::function(Op op, const Value& x) {
  constexpr std::size_t kMostKnown = 1U << 14U;
  // A short integer is held in its handle, so the handle can be a key.
  const bool is_short = x.is_rational() && x.rational().height() < FLINT_BITS - 2;
  if (!is_short || term::function_of(op).ulps == 0) return real_unary(op, x, precision_);
  if (known_.size() > kMostKnown) known_.clear();
  const fmpq* key = x.rational().get();
  const auto [entry, added] = known_.try_emplace(std::tuple(op, key->num, key->den));
  if (added) entry->second = real_unary(op, x, precision_);
  return entry->second;
}

/// One ball for one operation on the same operands, so that f(x) - f(y) is exactly 0 where x is y, whatever f is.
Value Evaluator::shared(Position position, Value ball) {
  if (store_.op(cone_.term(position)) == Op::element) return ball;
  if (balls_.size() > 16 * kMostTermsToShare) balls_.clear();
  std::vector<Value> row;
  std::size_t hash = 0;
  for (const Position operand : cone_.operands(position)) {
    const Value& value = row.emplace_back(values_[operand]);
    hash = value.kind() == Value::Kind::ball ? absl::HashOf(hash, &value.ball())
                                             : absl::HashOf(hash, static_cast<double>(value.approximate()));
  }
  std::vector<Value>& known = balls_[{store_.signature(cone_.term(position)), hash}];
  if (known.size() != row.size() + 1 ||
      !std::equal(row.begin(), row.end(), known.begin(), std::mem_fn(&Value::identical))) {
    known = std::move(row);
    known.push_back(std::move(ball));
  }
  return known.back();
}

Value Evaluator::sum(std::span<const Position> factors) const {
  constexpr std::uint64_t kLongDenominator = 1U << 16U;
  Rational whole;
  Rational fraction;
  Value rest{Rational()};
  for (std::size_t i = 0; i < factors.size(); i += 2) {
    const Value& x = values_[factors[i]];
    const Value& y = values_[factors[i + 1]];
    if ((x.is_zero() && y.is_finite()) || (y.is_zero() && x.is_finite())) continue;
    if (!x.is_rational() || !y.is_rational() || fmpz_bits(fmpq_denref(fraction.get())) > kLongDenominator) {
      rest = real_binary(Op::add, rest, real_binary(Op::multiply, x, y, precision_), precision_);
    } else if (x.rational().is_integer() && y.rational().is_integer()) {
      fmpz_addmul(fmpq_numref(whole.get()), fmpq_numref(x.rational().get()), fmpq_numref(y.rational().get()));
    } else {
      fmpq_addmul(fraction.get(), x.rational().get(), y.rational().get());
    }
  }
  return real_binary(Op::add, bounded(whole + fraction, precision_), rest, precision_);
}

Value evaluate(const term::Store& store, TermId term, const Inputs& inputs, const Budget& budget) {
  Evaluator evaluator(store, {&term, 1}, budget);
  evaluator.assign(inputs);
  while (!evaluator.value(term).is_known() && evaluator.sharpen()) continue;
  return evaluator.value(term);
}

}  // namespace kerneq::exact
