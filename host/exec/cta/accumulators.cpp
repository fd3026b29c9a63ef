#include "exec/cta/accumulators.h"

#include <algorithm>

namespace kerneq::exec {

Accumulator Accumulators::add_link(term::TermId left, term::TermId right, std::uint64_t before, bool is_first) {
  if (links_ % kBlockLinks == 0) blocks_.push_back(std::make_unique<std::array<Link, kBlockLinks>>());
  const auto sum = Accumulator(links_++ << kCountBits | 1U);
  link(sum) = {{left, right}, before, is_first};
  return sum;
}

std::uint64_t Accumulators::flags(Accumulator sum) {
  for (std::uint64_t bits = 0;; sum = Accumulator(link(sum).before)) {
    const Link& own = link(sum);
    bits |= own.run.left.bits() | own.run.right.bits();
    if (own.is_first) return (bits | own.before) & term::TermId::kFlags;
  }
}

std::optional<term::Run> Accumulators::added_to(term::TermId base, Accumulator sum) {
  const Link& own = link(sum);
  term::Run run = own.run;
  run.count = count(sum);
  if (!own.is_first) return std::nullopt;
  if (own.before == base.bits()) return run;
  const bool is_swapped = run.count == 1 && run.left == base && run.right == term::kOne;
  return is_swapped ? std::optional(term::Run{term::TermId(own.before), term::kOne}) : std::nullopt;
}

Accumulator Accumulators::append_slowly(Accumulator sum, term::TermId left, term::TermId right) {
  // Another copy of the sum may have had the same appended.
  const term::Run& run = link(sum).run;
  if (count(sum) < run.count && run.left_at(count(sum)) == left && run.right_at(count(sum)) == right)
    return Accumulator(static_cast<std::uint64_t>(sum) + 1);
  return add_link(left, right, static_cast<std::uint64_t>(sum), false);
}

term::TermId Accumulators::intern(Accumulator sum) {
  Link& last = link(sum);
  last.interned = peek(sum);
  last.interned_count = count(sum);
  return last.interned;
}

term::TermId Accumulators::peek(Accumulator sum) {
  if (const Link& last = link(sum); last.interned_count == count(sum)) return last.interned;

  runs_.clear();
  term::TermId base;
  for (Accumulator part = sum;; part = Accumulator(link(part).before)) {
    const Link& current = link(part);
    const std::uint32_t done = current.interned_count <= count(part) ? current.interned_count : 0;
    if (term::Run rest = current.run; done < count(part)) {
      rest = {rest.left_at(done), rest.right_at(done), rest.left_step, rest.right_step, count(part) - done};
      runs_.push_back(rest.count == 1 ? term::Run{rest.left, rest.right} : rest);
    }
    base = done > 0 ? current.interned : term::TermId(current.before);
    if (done > 0 || current.is_first) break;
  }
  // The first addend of x[0] + x[1] + ... belongs to the run that follows it.
  term::Run joined{base, term::kOne};
  term::Run& first = runs_.back();
  if (base != term::kZero && first.count > 1 && joined.extend(first.left, first.right) &&
      joined.extend(first.left_at(1), first.right_at(1))) {
    joined.count = first.count + 1;
    first = joined;
  } else if (base != term::kZero) {
    runs_.push_back({base, term::kOne});
  }
  std::ranges::reverse(runs_);
  return store_.sum(runs_);
}

}  // namespace kerneq::exec
