#include "decide/prove/prover.h"

#include "decide/prove/expand.h"
#include "decide/prove/reader.h"
#include "decide/prove/sums.h"
#include "decide/prove/words.h"

namespace kerneq::prove {
namespace {

/// A reader that has taken this many steps holds some hundreds of megabytes, and is replaced.
constexpr std::uint64_t kMaxRemembered = 20'000'000;

}  // namespace

Prover::Prover(const term::Store& store, const Budget& budget) : store_(store), budget_(budget) {}

Prover::~Prover() = default;

template <class Claim>
bool Prover::attempt(std::uint64_t steps, Claim claim) {
  for (const std::size_t level : {favourite_, 1 - favourite_}) {
    std::unique_ptr<Reader>& reader = readers_.at(level);
    if (!reader || reader->algebra().effort().spent() > kMaxRemembered) {
      reader.reset();
      reader = std::make_unique<Reader>(store_, budget_, level == 0 ? Care::quick : Care::thorough);
    }
    Effort& effort = reader->algebra().effort();
    const std::uint64_t before = effort.spent();
    bool proved = false;
    try {
      const Effort::Scope scope(effort, steps / 2);
      proved = claim(*reader);
    } catch (const GaveUp&) {
      proved = false;
    }
    spent_ += effort.spent() - before;
    if (proved) {
      favourite_ = level;
      return true;
    }
  }
  return false;
}

bool Prover::equal(term::TermId a, term::TermId b, std::uint64_t steps) {
  return a == b || attempt(steps, [&](Reader& reader) {
           if (a.sort() == term::Sort::truth) {
             const Truth first = reader.truth(a);
             return first == reader.truth(b);
           }
           Algebra& algebra = reader.algebra();
           const std::array difference{reader.form(a), algebra.negate(reader.form(b))};
           if (a.sort() == term::Sort::word) {
             const Form gap = algebra.form(algebra.intern(Kind::lazy_sum, difference));
             if (reduced(algebra, gap, store_.width(a)).is_zero()) return true;
           }
           return vanishes(algebra, difference);
         });
}

std::vector<std::optional<Sign>> Prover::signs(std::span<const term::TermId> reals, std::uint64_t steps) {
  std::vector<std::optional<Sign>> result;
  attempt(steps, [&](Reader& reader) {
    result.clear();
    for (const term::TermId real : reals) {
      const Form part = sign_part(reader.algebra(), reader.form(real));
      const Sign sign{static_cast<std::uint32_t>(part.monomial), part.coefficient.is(-1)};
      result.push_back(part.is_zero() ? std::nullopt : std::optional(sign));
    }
    return true;
  });
  result.resize(reals.size());
  return result;
}

}  // namespace kerneq::prove
