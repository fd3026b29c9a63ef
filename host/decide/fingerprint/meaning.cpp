#include "decide/fingerprint/meaning.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <set>
#include <tuple>

#include "decide/fingerprint/needs.h"
#include "term/evaluate.h"
#include "term/loops.h"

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

constexpr std::uint32_t kShapeKey = key_of(Op::sum, 0, 0, 1);
constexpr std::array kDomains{std::pair{Domain::values, kAsValue}, std::pair{Domain::exponents, kAsExponent}};

/// What is known of a cone before it is compiled.
struct Analysis {
  const Cone& cone;
  const Recurrences& recurrences;
  const Extrema& extrema;
  std::vector<std::uint8_t> needs;
};

class Compiler {
 public:
  /// Without `parameters`, a variable's stream is its tensor, dots are expanded, and probes are made.
  Compiler(const term::Store& store, const Analysis& analysis, const Parameters* parameters, Compiled& compiled,
           const Budget& budget)
      : store_(store),
        cone_(analysis.cone),
        recurrences_(analysis.recurrences),
        extrema_(analysis.extrema),
        needs_(analysis.needs),
        parameters_(parameters),
        compiled_(compiled),
        program_(compiled.program),
        budget_(budget),
        zeros_{program_.constant(Domain::values, 0), program_.constant(Domain::exponents, 0)},
        set_sums_(extrema_.sets().count()) {}

  /// A term that is no part of a loop's machinery, after its operands.
  void compile(Cone::Position position) {
    budget_.poll();
    position_ = position;
    term_ = cone_.term(position);
    operands_ = cone_.operands(position);
    for (const auto& [domain, need] : kDomains) {
      if ((needs_[position] & need) == 0) continue;
      domain_ = domain;
      set(position, domain, term::evaluate(store_, term_, *this));
    }
  }

  /// The terms under `roots` that vary in no loop but those that are open, and that have no value yet. Returns them.
  std::vector<Cone::Position> compile_block(std::vector<Cone::Position> roots) {
    std::vector<Cone::Position> block = unknown_under(std::move(roots));
    for (std::size_t i = 0; i < block.size();) {
      const std::size_t first = i++;
      if (store_.op(cone_.term(block[first])) == Op::loop) {
        while (i < block.size() && recurrences_.together(block[first], block[i])) ++i;
        compile_loop(std::span(block).subspan(first, i - first));
      } else {
        compile(block[first]);
      }
    }
    return block;
  }

  [[nodiscard]] Value at(Cone::Position position, Domain domain = Domain::values) const {
    return values_[static_cast<std::size_t>(domain)][position];
  }

  // The domain of `term::evaluate`.
  Value operator[](std::size_t i) const { return operand(i); }
  Value leaf() {
    if (!term_.is_variable()) return constant();
    return program_.variable(domain_, stream_of(term_), term_.offset());
  }
  static Value meaningless() { throw Undecided("a value with no meaning over the reals reached the identity test"); }
  Value select(Value condition, Value x, Value y) { return add(y, multiply(condition, subtract(x, y))); }
  Value element() {
    const TermId anchor = cone_.term(operands_[0]);
    const Value offset = program_.constant(Domain::values, static_cast<Number>(anchor.offset()));
    return program_.gather(domain_, stream_of(anchor), add(argument(1), offset));
  }

  // A masked score has the weight 0 / mass, which terms must keep, and which would cost a tape a loop.
  Value add(Value x, Value y) {
    if (is_zero(x) || is_zero(y)) return is_zero(x) ? y : x;
    return program_.add(x, y);
  }
  Value subtract(Value x, Value y) { return program_.subtract(x, y); }
  Value multiply(Value x, Value y) {
    if (is_zero(x) || is_zero(y)) return is_zero(x) ? x : y;
    return program_.multiply(x, y);
  }
  Value divide(Value dividend, Value divisor) {
    if (parameters_ == nullptr) {
      const auto [known, is_new] = divisor_outputs_.try_emplace(divisor);
      if (is_new) known->second = program_.output(divisor);
      compiled_.divisors.push_back({position_, known->second});
    }
    return multiply(dividend, program_.invert(divisor));
  }
  Value negate(Value x) { return program_.negate(x); }
  Value sum() { return parameters_ == nullptr ? sum_of(operands_) : sum_with_dots(); }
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
  void set(Cone::Position position, Domain domain, Value value) {
    std::vector<Value>& values = values_[static_cast<std::size_t>(domain)];
    values.resize(cone_.size());
    values[position] = value;
  }

  /// They count as known from here on.
  std::vector<Cone::Position> unknown_under(std::vector<Cone::Position> pending) {
    is_known_.resize(cone_.size());
    term::Scope open = 0;
    for (const term::LoopId loop : open_) open |= 1U << store_.depth(loop);
    std::vector<Cone::Position> block;
    std::vector<Cone::Position> deeper;
    while (!pending.empty()) {
      budget_.poll();
      const Cone::Position position = pending.back();
      pending.pop_back();
      if (is_known_[position]) continue;
      is_known_[position] = true;
      ((store_.scope(cone_.term(position)) & ~open) == 0 ? block : deeper).push_back(position);
      pending.insert(pending.end(), cone_.operands(position).begin(), cone_.operands(position).end());
    }
    for (const Cone::Position position : deeper) is_known_[position] = false;
    recurrences_.sort(block);
    return block;
  }

  /// Something that a loop of the tape carries: a real in one domain, or the sum over a running extremum's set.
  struct Thread {
    Cone::Position carried = 0;
    Domain domain = Domain::values;
    const RunningExtremum* set = nullptr;
  };

  [[nodiscard]] std::vector<Thread> threads_of(std::span<const Cone::Position> results) const {
    std::set<Cone::Position> all;
    for (const Cone::Position result : results)
      all.insert(recurrences_.loops().at(result).begin(), recurrences_.loops().at(result).end());
    std::vector<Thread> threads;
    for (const Cone::Position carried : all) {
      for (const auto& [domain, need] : kDomains) {
        if ((needs_[carried] & need) != 0) threads.push_back({carried, domain});
      }
      const RunningExtremum* const running = extrema_.running(carried);
      if (running != nullptr && (needs_[carried] & kAsValue) != 0)
        threads.push_back({carried, Domain::values, running});
    }
    return threads;
  }

  /// One loop of the tape for all the `results`.
  void compile_loop(std::span<const Cone::Position> results) {
    const std::vector<Thread> threads = threads_of(results);
    const auto values_of = [&](const Thread& thread) { return recurrences_.all().at(thread.carried); };
    std::vector<eval::Program::Carry> carries;
    std::vector<Cone::Position> nexts;
    for (const Thread& thread : threads) {
      carries.push_back(
          {thread.set != nullptr ? sum_over(thread.set->initial) : at(values_of(thread).initial, thread.domain)});
      nexts.push_back(values_of(thread).next);
    }
    open_.push_back(term::loop_of(store_, cone_.term(results.front())));
    program_.open_loop(parameters_->turns[static_cast<std::size_t>(open_.back())]);
    const std::size_t sums_before = sums_in_loops_.size();
    for (std::size_t i = 0; i < threads.size(); ++i) {
      carries[i].carried = program_.carried(carries[i].carried);
      is_known_[threads[i].carried] = true;
      give(threads[i], carries[i].carried);
    }
    for (const Cone::Position position : compile_block(std::move(nexts))) is_known_[position] = false;
    for (std::size_t i = 0; i < threads.size(); ++i) {
      const Thread& thread = threads[i];
      carries[i].next =
          thread.set != nullptr ? sum_over(thread.set->next.set) : at(values_of(thread).next, thread.domain);
      is_known_[thread.carried] = false;
    }
    const std::vector<Value> last = program_.close_loop(std::move(carries));
    open_.pop_back();

    for (std::size_t i = 0; i < threads.size(); ++i) give(threads[i], last[i]);
    std::vector<std::pair<SetId, Value>> sums;
    for (const Cone::Position result : results) take_result(result, sums);
    for (; sums_in_loops_.size() > sums_before; sums_in_loops_.pop_back()) known_sum(sums_in_loops_.back()).reset();
    for (const auto& [set, sum] : sums) remember(set, sum);
  }

  void give(const Thread& thread, Value value) {
    if (thread.set != nullptr) {
      remember(thread.set->own, value);
    } else {
      set(thread.carried, thread.domain, value);
    }
  }

  /// From what the loop was left carrying. An extremum is hashed only now, so that the body need not do it.
  void take_result(Cone::Position result, std::vector<std::pair<SetId, Value>>& sums) {
    const Cone::Position carried = recurrences_.loops().at(result).front();
    const RunningExtremum* const running = (needs_[carried] & kAsValue) != 0 ? extrema_.running(result) : nullptr;
    if (running != nullptr) sums.emplace_back(running->own, sum_over(extrema_.running(carried)->own));
    const bool is_hashed = running != nullptr && extrema_.sets()[running->next.set].size > 1;
    for (const auto& [domain, need] : kDomains) {
      if ((needs_[result] & need) == 0) continue;
      domain_ = domain;
      set(result, domain, is_hashed ? greatest(sums.back().second, running->next.negated) : at(carried, domain));
    }
  }

  eval::StreamId stream_of(TermId variable) {
    const term::StreamId stream = variable.stream();
    const auto tensor = static_cast<std::uint32_t>(store_.tensor_index(stream));
    if (parameters_ == nullptr) return program_.stream(static_cast<std::uint32_t>(stream));
    std::array<std::int64_t, eval::kDepths> steps{};
    for (const term::Step& step : store_.steps(stream)) {
      const auto loop = std::ranges::find(open_, step.loop);
      if (loop == open_.end()) throw Undecided("a variable moves with a loop that it is not in");
      steps.at(loop - open_.begin()) += step.elements;
    }
    return program_.stream(tensor, parameters_->shifts[static_cast<std::size_t>(store_.root(stream))], steps);
  }

  Value sum_of(std::span<const Cone::Position> factors) {
    return program_.sum(domain_, factors, [this](Cone::Position factor) { return at(factor, domain_); });
  }

  Value sum_with_dots() {
    std::optional<Value> total;
    const auto append = [&](Value part) { total = total ? add(*total, part) : part; };
    std::vector<Cone::Position> factors;
    std::span<const Cone::Position> rest = operands_;
    for (const term::Run& run : store_.runs(term_)) {
      const std::size_t count = term::is_dot(run) ? 2 : std::size_t{2} * run.count;
      if (term::is_dot(run)) append(parameters_->names_dots ? named_dot(run, rest[0], rest[1]) : dot(run));
      if (!term::is_dot(run))
        factors.insert(factors.end(), rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(count));
      rest = rest.subspan(count);
    }
    if (!factors.empty()) append(sum_of(factors));
    return total.value();
  }

  Value dot(const term::Run& run) {
    const auto vector = [&](TermId first, std::int32_t stride) {
      return first.is_variable() ? eval::Vector{static_cast<std::uint32_t>(stream_of(first)), stride, first.offset()}
                                 : eval::Vector{};
    };
    return program_.dot(domain_, {vector(run.left, run.left_step), vector(run.right, run.right_step)}, run.count);
  }

  /// A hash of the first two factors, in an order that both sides agree on, with one moved by a hash of the shape.
  Value named_dot(const term::Run& run, Cone::Position left, Cone::Position right) {
    compiled_.named_dots = true;
    const auto side = [&](TermId first, std::int32_t stride, Cone::Position position) {
      return std::tuple(first.is_variable() ? store_.tensor_index(first) : SIZE_MAX, stride, at(position, domain_));
    };
    auto [tensor, stride, first] =
        std::min(side(run.left, run.left_step, left), side(run.right, run.right_step, right));
    auto [other_tensor, other_stride, second] =
        std::max(side(run.left, run.left_step, left), side(run.right, run.right_step, right));
    if (tensor == other_tensor && stride == other_stride)
      std::tie(first, second) = std::pair(add(first, second), multiply(first, second));
    const auto [shape, is_new] = shapes_.try_emplace({domain_, stride, other_stride, run.count});
    if (is_new) {
      const Number strides = std::ldexp(static_cast<Number>(stride), 32) + other_stride;
      shape->second = program_.hash(domain_, kShapeKey, number(strides), number(run.count));
    }
    return program_.hash(domain_, key_of(Op::sum), add(first, shape->second), second);
  }

  [[nodiscard]] bool is_zero(Value x) const { return x == zeros_[0] || x == zeros_[1]; }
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
    if (!known_sum(extremum.set) && sets[extremum.set].size == sets[extremum.left].size + sets[extremum.right].size) {
      const Value left = sum_over(extremum.left);
      remember(extremum.set, program_.add(left, sum_over(extremum.right)));
    }
    return greatest(sum_over(extremum.set), extremum.negated);
  }

  /// The sum alone would make max(a, b) + max(c, d) equal max(a, c) + max(b, d).
  Value greatest(Value sum, bool negated) {
    const Value value = hash(key_of(Op::max), sum);
    return negated ? program_.negate(value) : value;
  }

  std::optional<Value>& known_sum(SetId set) { return set_sums_[static_cast<std::size_t>(set)]; }
  Value remember(SetId set, Value sum) {
    if (!open_.empty()) sums_in_loops_.push_back(set);
    return known_sum(set).emplace(sum);
  }

  /// The sum of a hash of each element. It recurses over a trie, 32 deep at most.
  Value sum_over(SetId set) {
    if (const std::optional<Value> known = known_sum(set)) return *known;
    const Sets::Node& node = extrema_.sets()[set];
    if (node.size > 1) {
      const Value low = sum_over(node.low);
      return remember(set, program_.add(low, sum_over(node.high)));
    }
    const Element element = node.prefix;
    const Value value = is_negated(element) ? program_.negate(at(position_of(element))) : at(position_of(element));
    if (parameters_ == nullptr) compiled_.elements.push_back({element, program_.output(value)});
    return remember(set, program_.hash(Domain::values, kElementKey, value, value));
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
  const Recurrences& recurrences_;
  const Extrema& extrema_;
  const std::vector<std::uint8_t>& needs_;
  const Parameters* parameters_;
  Compiled& compiled_;
  eval::Program& program_;
  const Budget& budget_;
  std::array<std::vector<Value>, 2> values_;  ///< by domain, then position
  std::array<std::optional<Value>, 2> ln2_;
  std::array<Value, 2> zeros_;
  std::vector<std::optional<Value>> set_sums_;
  absl::flat_hash_map<Value, std::uint32_t> divisor_outputs_;
  absl::flat_hash_map<std::tuple<Domain, std::int32_t, std::int32_t, std::uint32_t>, Value> shapes_;

  std::vector<term::LoopId> open_;
  std::vector<bool> is_known_;        ///< by position: whether it has a value in the turns of the open loops
  std::vector<SetId> sums_in_loops_;  ///< which are forgotten as the loop that they were found in closes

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
  const Recurrences none;
  const Analysis analysis{cone, none, extrema, find_needs(store, cone, roots, inner_nodes, extrema, none)};
  Compiled compiled;
  make_room(compiled.program, cone, budget);
  Compiler compiler(store, analysis, nullptr, compiled, budget);
  for (Cone::Position position = 0; position < cone.size(); ++position) {
    compiler.compile(position);
    if ((analysis.needs[position] & kAsOutput) != 0) {
      compiled.terms.push_back({position, compiled.program.output(compiler.at(position))});
    }
  }
  for (const TermId root : roots) compiled.roots.push_back(compiler.at(cone.position(root)));
  return compiled;
}

Compiled compile(const term::Store& store, std::span<const TermId> roots, const Parameters& parameters,
                 const Budget& budget) {
  if (std::ranges::any_of(roots, [&](TermId root) { return store.scope(root) != 0; }))
    throw Undecided("a value has left its loop");
  const Cone cone(store, roots, Cone::Dots::whole);
  const Recurrences recurrences(store, cone);
  const Extrema extrema(store, cone, {}, budget, recurrences);
  const Analysis analysis{cone, recurrences, extrema, find_needs(store, cone, roots, false, extrema, recurrences)};
  Compiled compiled;
  make_room(compiled.program, cone, budget);
  Compiler compiler(store, analysis, &parameters, compiled, budget);
  std::vector<Cone::Position> positions;
  for (const TermId root : roots) positions.push_back(cone.position(root));
  compiler.compile_block(positions);
  for (const Cone::Position root : positions) {
    compiled.roots.push_back(compiler.at(root));
    compiled.program.output(compiled.program.guarded(compiler.at(root)));
  }
  return compiled;
}

}  // namespace kerneq::decide
