// Reads very negative literals as -inf, as far as ranges prove that to be what the machine does.
//
// In `exp((x[1] - 1e9) - max(x[0], x[1] - 1e9))`, with x within 100, the maximum is x[0] and the exponential
// underflows. Those are the only two steps, and no infinity is ever made: where a whole tile is masked its scores keep
// their values, as they do on the machine. A mask that the data chooses splits a value into cases, each with its own
// range.
//
// A float input with no declared bound can outweigh any literal, so it is taken to be at most `size` in magnitude. That
// is allowed only for a mask, which hides some elements of a tensor in a sum of exponentials that keeps others. The
// 20000 in `1 / (1 + exp(x - 20000))` hides all of x, so it is an offset, and needs declared bounds.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <array>
#include <cstdint>
#include <limits>
#include <set>

#include "base/budget.h"
#include "decide/literals/literal.h"
#include "decide/prove/ranges.h"
#include "reduce/classes.h"

namespace kerneq::literals {

struct Masking {
  std::set<Literal> literals;
  /// The greatest magnitude of a float input on a side where it has no declared bound.
  double size = std::numeric_limits<double>::infinity();
};

class Masks {
 public:
  Masks(term::Store& store, Masking masking, const Budget& budget);

  /// The root itself if that would take an offset for a mask.
  [[nodiscard]] term::TermId applied(term::TermId root);

  /// `fixed` with the pair's masks, at the greatest size at which as many exponentials underflow as at any.
  [[nodiscard]] static Masking extended(term::Store& store, reduce::CellPair pair, const Masking& fixed,
                                        const Budget& budget);

 private:
  /// A bit for each tensor; the last stands for all later ones.
  using Tensors = std::uint64_t;

  struct Case {
    term::TermId when = term::kFalse;
    term::TermId value;
    Tensors reads = 0;
  };
  enum Level : std::uint8_t { kBelow, kAbove, kOrdinary };
  /// By level. Just one of them holds at each input.
  using Cases = std::array<Case, 3>;

  struct Node {
    term::TermId image;
    Tensors reads = 0;
    Tensors hidden = 0;  ///< read by an exponential under it that underflows
    /// Read by an exponential that underflows, and by one that need not, in which the term is linear.
    Tensors hidden_addends = 0;
    Tensors kept_addends = 0;
    Tensors masked = 0;        ///< read by both kinds in one sum under it
    bool is_loaded = false;    ///< whether a mask reaches it by arithmetic and choices alone
    bool is_followed = false;  ///< whether it takes a mask on to an exponential
    bool is_done = false;
  };

  void survey(term::TermId term);
  void follow(term::TermId argument);
  void rewrite(term::TermId term);
  [[nodiscard]] term::TermId exponential(term::TermId term, Node& node);

  [[nodiscard]] Cases cases_of(term::TermId term) const;
  [[nodiscard]] Cases split(term::TermId term);
  [[nodiscard]] Cases split_sum(term::TermId sum);
  [[nodiscard]] Cases combined(term::Op op, const Cases& x, const Cases& y);
  [[nodiscard]] Cases combined(term::Op op, const Case& x, const Case& y, bool is_masked);
  [[nodiscard]] Cases chosen(term::TermId condition, const Cases& then, const Cases& otherwise);
  [[nodiscard]] Cases in_each(const Cases& cases, absl::FunctionRef<Cases(const Case&, Level)> make);
  [[nodiscard]] Cases only(term::TermId value, Tensors reads, bool is_masked);
  [[nodiscard]] term::TermId joined(const Cases& cases);
  [[nodiscard]] term::TermId image(term::TermId term) const;
  [[nodiscard]] Tensors reads(term::TermId term) const;

  term::Store& store_;
  Masking masking_;
  const Budget& budget_;
  prove::Ranges ranges_;
  Tensors unbounded_ = 0;
  double underflow_;
  absl::flat_hash_map<term::TermId, Node> nodes_;
  absl::flat_hash_map<term::TermId, Cases> cases_;  ///< of the nodes that are followed
  std::set<Literal> followed_;
  std::size_t underflows_ = 0;
  bool met_offset_ = false;
};

}  // namespace kerneq::literals
