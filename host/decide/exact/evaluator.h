// Evaluates terms at one point, with fractions where it can and with balls where it cannot.
//
// Only what depends on a changed leaf is computed again, so moving a few variables is cheap.
//
// A search cannot know beforehand which elements a lookup will read, so it gives the lookup a value as if it were a
// variable. That value is an offer: the element takes it unless it is a variable, or an earlier lookup has read it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "base/budget.h"
#include "decide/exact/value.h"
#include "term/cone.h"

namespace kerneq::exact {

class Evaluator {
 public:
  using Position = term::Cone::Position;
  static constexpr Precision kFirstPrecision = 128;
  static constexpr Precision kLastPrecision = 2048;

  /// The store is like that of a `Batch`, and the roots are unmarked. Every variable starts at 0.
  Evaluator(const term::Store& store, std::span<const term::TermId> roots, const Budget& budget);

  [[nodiscard]] const term::Store& store() const { return store_; }
  [[nodiscard]] const term::Cone& cone() const { return cone_; }
  /// The variables, in the order of their tensors and elements, and then the lookups.
  [[nodiscard]] std::span<const Position> variables() const { return variables_; }
  /// The terms of `Op::element`, in the order of the cone.
  [[nodiscard]] std::span<const Position> lookups() const { return variables().last(offers_.size()); }
  /// The element of its tensor that has the value which was given to a variable or a lookup, if any has.
  [[nodiscard]] std::optional<std::int64_t> element_given(Position variable);

  /// From then on, lookups read these inputs.
  void assign(const Inputs& inputs);
  /// `value` must be an integer if the variable is a word.
  void assign(Position variable, Number value);
  /// Gives a variable or a literal any value of its sort.
  void replace(Position leaf, Value value);

  [[nodiscard]] const Value& leaf(Position position) const {
    return is_lookup(position) ? offers_.at(position) : values_[position];
  }
  /// The value at the present precision. The reference lasts until the next change.
  [[nodiscard]] const Value& value(Position position) {
    if (first_stale_ <= position) update();
    return values_[position];
  }
  [[nodiscard]] const Value& value(term::TermId term) { return value(cone_.position(term)); }

  [[nodiscard]] Precision precision() const { return precision_; }
  void set_precision(Precision precision);
  /// Raises the precision, unless it is at its limit or every value is exact.
  [[nodiscard]] bool sharpen();

  /// The work so far, in units of about one small multiplication. It does not depend on the machine.
  [[nodiscard]] std::uint64_t work() const { return work_; }

 private:
  struct Values;
  /// What `Inputs` give one tensor.
  struct Given {
    Value rest;
    absl::flat_hash_map<std::int64_t, Value> listed;
  };

  [[nodiscard]] bool is_lookup(Position position) const { return store_.op(cone_.term(position)) == term::Op::element; }
  [[nodiscard]] std::optional<term::TermId> looked_up(Position lookup) const;
  [[nodiscard]] Value given(term::TermId variable) const;
  [[nodiscard]] Value look_up(Position lookup);
  void find_variables(std::span<const term::TermId> roots);
  void settle(Position position, Value value);
  void link_users();
  void touch(Position position);
  void update();
  [[nodiscard]] Value compute(Position position);
  [[nodiscard]] Value function(term::Op op, const Value& x);
  [[nodiscard]] Value shared(Position position, Value ball);
  [[nodiscard]] Value sum(std::span<const Position> factors) const;

  const term::Store& store_;
  const Budget& budget_;
  term::Cone cone_;
  std::vector<Position> variables_;
  std::vector<Value> values_;
  std::vector<std::size_t> user_starts_;
  std::vector<Position> users_;
  std::vector<std::uint8_t> stale_;
  /// Values of functions at short fractions. Sharing a ball lets exp(x) - exp(y) be exactly 0 where x is y.
  absl::flat_hash_map<std::tuple<term::Op, fmpz, fmpz>, Value> known_;
  /// By signature and a hash of the operands: those operands, and then the ball that they gave.
  absl::flat_hash_map<std::pair<std::uint32_t, std::size_t>, std::vector<Value>> balls_;
  absl::flat_hash_map<Position, Value> offers_;  ///< by lookup
  /// By variable: the position that says what it holds, at the present point.
  absl::flat_hash_map<term::TermId, Position> claims_;
  std::vector<bool> is_read_;  ///< as more than the anchor of a lookup
  std::vector<Given> given_;   ///< by tensor, once inputs are assigned
  Position first_stale_ = 0;
  Precision precision_ = kFirstPrecision;
  std::uint64_t work_ = 0;
};

/// The value of one term, at the first precision that gives one.
[[nodiscard]] Value evaluate(const term::Store& store, term::TermId term, const Inputs& inputs, const Budget& budget);

}  // namespace kerneq::exact
