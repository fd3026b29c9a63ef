// Sums that are still growing. An `fma` appends to one in a few nanoseconds; only its other uses make a term.
//
// An accumulator is a value, and may be copied: it names a link and how many of that link's products it includes, so
// appending to one copy never changes another.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "term/store.h"

namespace kerneq::exec {

enum class Accumulator : std::uint64_t {};

class Accumulators {
 public:
  explicit Accumulators(term::Store& store) : store_(store) {}

  // All terms must be finite.
  [[nodiscard]] Accumulator start(term::TermId base, term::TermId left, term::TermId right) {
    return add_link(left, right, base.bits(), true);
  }
  [[nodiscard, gnu::always_inline]] Accumulator append(Accumulator sum, term::TermId left, term::TermId right) {
    term::Run& run = link(sum).run;
    if (run.count == count(sum) && run.count < kLongestRun && run.extend(left, right)) {
      return Accumulator(static_cast<std::uint64_t>(sum) + 1);
    }
    return append_slowly(sum, left, right);
  }
  /// Appends a whole run, if it continues the sum's last one.
  [[nodiscard]] std::optional<Accumulator> prolong(Accumulator sum, const term::Run& more) {
    term::Run& run = link(sum).run;
    if (run.count != count(sum) || run.count + more.count > kLongestRun || run.left_step != more.left_step ||
        run.right_step != more.right_step || run.left_at(run.count) != more.left ||
        run.right_at(run.count) != more.right)
      return std::nullopt;
    run.count += more.count;
    return Accumulator(static_cast<std::uint64_t>(sum) + more.count);
  }
  [[nodiscard]] term::TermId intern(Accumulator sum);
  /// The same term, but later ones do not build on it.
  [[nodiscard]] term::TermId peek(Accumulator sum);
  /// Those that its term would have.
  [[nodiscard]] std::uint64_t flags(Accumulator sum);
  /// The run that the sum adds to `base`, if it is no more than those two.
  [[nodiscard]] std::optional<term::Run> added_to(term::TermId base, Accumulator sum);

  static constexpr unsigned kCountBits = 28;
  static constexpr std::uint32_t kLongestRun = (1U << kCountBits) - 1;

 private:
  static constexpr std::size_t kBlockLinks = 512;

  struct Link {
    term::Run run;
    std::uint64_t before = 0;  ///< a term if `is_first`, and otherwise an accumulator
    bool is_first = false;
    /// The latest term that was made of it. Later ones build on that, which keeps prefix sums linear.
    std::uint32_t interned_count = 0;
    term::TermId interned;
  };

  [[nodiscard]] static std::uint32_t count(Accumulator sum) { return static_cast<std::uint64_t>(sum) & kLongestRun; }
  [[nodiscard]] Link& link(Accumulator sum) {
    const std::size_t index = static_cast<std::uint64_t>(sum) >> kCountBits;
    return (*blocks_[index / kBlockLinks])[index % kBlockLinks];
  }
  Accumulator append_slowly(Accumulator sum, term::TermId left, term::TermId right);
  Accumulator add_link(term::TermId left, term::TermId right, std::uint64_t before, bool is_first);

  term::Store& store_;
  std::vector<std::unique_ptr<std::array<Link, kBlockLinks>>> blocks_;
  std::uint64_t links_ = 0;
  std::vector<term::Run> runs_;
};

}  // namespace kerneq::exec
