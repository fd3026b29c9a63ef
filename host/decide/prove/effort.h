// Bounds a proof by a count of steps, so that its outcome does not depend on the machine.
#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <utility>

#include "base/budget.h"

namespace kerneq::prove {

/// Ends one attempt at a proof. Everything that was proved before it still holds.
class GaveUp : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "the prover gave up"; }
};

class Effort {
 public:
  explicit Effort(const Budget& budget) : budget_(budget) {}

  /// A step is about one look-up in a hash table.
  void spend(std::uint64_t steps) {
    budget_.poll();
    spent_ += steps;
    if (spent_ > limit_) throw GaveUp();
  }
  [[nodiscard]] std::uint64_t spent() const { return spent_; }

  /// A nested piece of work, which may take at most `steps` of what is left. Nesting is bounded, and so is the stack.
  class Scope {
   public:
    explicit Scope(Effort& effort, std::uint64_t steps = kUnlimited) : effort_(effort), outer_limit_(effort.limit_) {
      if (effort.depth_ == kMaxDepth) throw GaveUp();
      ++effort.depth_;
      effort.limit_ = std::min(effort.limit_, effort.spent_ + steps);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      --effort_.depth_;
      effort_.limit_ = outer_limit_;
    }

   private:
    Effort& effort_;
    std::uint64_t outer_limit_;
  };

 private:
  static constexpr std::uint64_t kUnlimited = std::uint64_t{1} << 62U;
  static constexpr unsigned kMaxDepth = 200;

  const Budget& budget_;
  std::uint64_t spent_ = 0;
  std::uint64_t limit_ = kUnlimited;
  unsigned depth_ = 0;
};

}  // namespace kerneq::prove
