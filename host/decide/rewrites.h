// The table of the rewrites that bring the two sides of a class together before a rung compares them.
//
// A rewrite that makes both sides one term has settled their class, so each entry is trusted as a prover is. Each says
// what it keeps, and tests/decide/rewrites_test.cpp holds it to that at edge values.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>

#include "kerneq/report.h"
#include "reduce/classes.h"

namespace kerneq::decide {

struct Workbench;

enum class Rewrite : std::uint8_t {
  folded_constants,
  finite_masks,
  readings,
  decodings,
  finiteness,
  merges,
  argmax,
  one_hot,
  guards,
  clamps,
  identities,
  branches,
  masked_maxima,
  masked_monomials,
};
inline constexpr std::size_t kRewriteCount = static_cast<std::size_t>(Rewrite::masked_monomials) + 1;
using Rewrites = std::bitset<kRewriteCount>;

enum class Keeps : std::uint8_t {
  values,          ///< of both sides, at every input
  defined_values,  ///< of both sides, wherever their partial operations are defined
  rounded_values,  ///< of both sides, but for the rounding of constants and for underflow, at the inputs that it names
  differences,     ///< the new sides differ wherever the old ones do, and are defined
};

/// What a rewrite works on.
struct Draft {
  reduce::CellPair pair;
  /// An input on which the sides may differ, if the rewrite came across one.
  std::shared_ptr<const Inputs> suspect;
};

struct RewriteRule {
  Rewrite rewrite;
  std::string_view name;
  Keeps keeps;
  void (*apply)(Workbench& bench, std::span<Draft> drafts);
};

/// In the order of `Rewrite`.
extern const std::array<RewriteRule, kRewriteCount> kRewriteRules;

/// A pair that is to be proved equal, in the form that the table has given it. Nothing else can change it.
class Goal {
 public:
  explicit Goal(reduce::CellPair pair) : origin_(pair), draft_{pair} {}

  [[nodiscard]] reduce::CellPair origin() const { return origin_; }
  [[nodiscard]] reduce::CellPair pair() const { return draft_.pair; }
  [[nodiscard]] const Inputs* suspect() const { return draft_.suspect.get(); }
  /// Those that changed it.
  [[nodiscard]] Rewrites rewrites() const { return rewrites_; }
  [[nodiscard]] bool went_through(Rewrite rewrite) const { return rewrites_[static_cast<std::size_t>(rewrite)]; }
  [[nodiscard]] bool has(reduce::CellPair other) const {
    return pair().reference == other.reference && pair().candidate == other.candidate;
  }

  /// Goals that are rewritten together share the work on what they have in common.
  friend void rewrite(Workbench& bench, std::span<Goal> goals, std::initializer_list<Rewrite> rewrites);

 private:
  reduce::CellPair origin_;
  Draft draft_;
  Rewrites rewrites_;
};

void rewrite(Workbench& bench, std::span<Goal> goals, std::initializer_list<Rewrite> rewrites);

/// The goal with its merges, searches, lookups, guards and quantised values in one form each.
[[nodiscard]] Goal normalised(Workbench& bench, Goal goal);

}  // namespace kerneq::decide
