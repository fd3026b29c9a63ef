// Evaluates terms at one point, with fractions where it can and with balls where it cannot.
//
// Only what depends on a changed leaf is computed again, so moving a few variables is cheap.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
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
  /// In the order of their tensors and elements.
  [[nodiscard]] std::span<const Position> variables() const { return variables_; }

  void assign(const Inputs& inputs);
  /// `value` must be an integer if the variable is a word.
  void assign(Position variable, Number value);
  /// Gives a variable or a literal any value of its sort.
  void replace(Position leaf, Value value);

  [[nodiscard]] const Value& leaf(Position position) const { return values_[position]; }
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
  void link_users();
  void touch(Position position);
  void update();
  [[nodiscard]] Value compute(Position position);
  [[nodiscard]] Value function(term::Op op, const Value& x);
  [[nodiscard]] Value constant(term::TermId term) const;
  [[nodiscard]] Value sum(std::span<const Position> factors) const;
  [[nodiscard]] Value on_word(term::TermId term, std::span<const Position> operands) const;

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
  Position first_stale_ = 0;
  Precision precision_ = kFirstPrecision;
  std::uint64_t work_ = 0;
};

/// The value of one term, at the first precision that gives one.
[[nodiscard]] Value evaluate(const term::Store& store, term::TermId term, const Inputs& inputs, const Budget& budget);

}  // namespace kerneq::exact
