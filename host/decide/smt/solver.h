// Asks Z3 whether two terms can differ, or whether a condition can hold.
//
// Only `Impossible` is a fact. Functions are abstracted and inputs range over the reals, so a model is just a hint.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/budget.h"
#include "reduce/classes.h"
#include "term/store.h"

namespace kerneq::smt {

/// Rough values for some variables. Their types may not hold them.
using Model = std::vector<std::pair<term::TermId, Number>>;

struct Impossible {};
struct Possible {
  Model model;
};
struct GaveUp {
  std::string reason;
};
using Outcome = std::variant<Impossible, Possible, GaveUp>;

struct Limits {
  std::uint32_t steps = 2'000'000;  ///< Z3's own count, which does not depend on the machine; about a second
  std::uint32_t terms = 20'000;     ///< nodes and products above the cuts
};

/// Makes its Z3 context on first use, and keeps it. One for each thread.
class Solver {
 public:
  /// With a `folder`, it saves its queries there.
  explicit Solver(const Budget& budget, std::optional<std::filesystem::path> folder = std::nullopt);
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  ~Solver();

  /// Whether some input within the bounds gives two terms of one sort different values.
  /// Each of `cuts` stands for any finite value. Inputs at which a partial operation leaves a side infinite or NaN are
  /// left out, so the caller answers for definedness. No other input is: not one with a division by zero in an arm that
  /// is not selected, nor one where a comparison, a `max` or an `exp` may turn its result back into something finite.
  [[nodiscard]] Outcome can_differ(const term::Store& store, reduce::CellPair pair,
                                   std::span<const term::TermId> cuts = {}, const Limits& limits = {});

  /// Whether some input within the bounds makes the condition true. No input is left out: whatever is computed from
  /// an operation outside its domain, inside a cut or not, may be anything.
  [[nodiscard]] Outcome can_hold(const term::Store& store, term::TermId condition,
                                 std::span<const term::TermId> cuts = {}, const Limits& limits = {});

  /// Another model for the last question, steered toward values that floats hold. None after a few calls.
  [[nodiscard]] std::optional<Model> another_model();

 private:
  class Session;
  Session& session();

  const Budget& budget_;
  std::optional<std::filesystem::path> folder_;
  std::shared_ptr<Session> session_;
};

}  // namespace kerneq::smt
