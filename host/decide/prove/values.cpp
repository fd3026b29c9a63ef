#include "decide/prove/values.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>
#include <optional>

#include "decide/prove/substitution.h"
#include "term/cases.h"
#include "term/cone.h"
#include "term/linear.h"
#include "term/ops.h"

namespace kerneq::prove {
namespace {

using term::Op;
using term::TermId;

std::optional<TermId> most_tested(const std::map<TermId, std::size_t>& tests) {
  if (tests.empty()) return std::nullopt;
  return std::ranges::max_element(tests, {}, [](const auto& entry) { return entry.second; })->first;
}

std::optional<TermId> steering_variable(const term::Store& store, const term::Cone& cone) {
  std::vector<std::optional<TermId>> firsts(cone.size());  // the first variable under each word and condition
  std::map<TermId, std::size_t> tests;
  for (term::Cone::Position i = 0; i < cone.size(); ++i) {
    const TermId term = cone.term(i);
    if (term.sort() == term::Sort::real || store.op(term) == Op::element) continue;
    if (term.is_variable()) firsts[i] = term;
    for (const term::Cone::Position operand : cone.operands(i)) firsts[i] = firsts[i] ? firsts[i] : firsts[operand];
    if (const std::optional<TermId> first = firsts[i];
        first && term::family_of(store.op(term)) == term::Family::word_comparison)
      ++tests[*first];
  }
  std::erase_if(tests, [&](const auto& entry) { return term::few_values(store, entry.first).empty(); });
  return most_tested(tests);
}

/// The choice that is most often compared with a constant, such as the position of a maximum.
std::optional<TermId> steering_choice(const term::Store& store, const term::Cone& cone) {
  std::map<TermId, std::size_t> tests;
  for (term::Cone::Position i = 0; i < cone.size(); ++i) {
    if (store.op(cone.term(i)) != Op::word_equal) continue;
    const term::Operands sides = store.operands(cone.term(i));
    if (store.op(sides[0]) == Op::select && store.word_value(sides[1])) ++tests[sides[0]];
  }
  return most_tested(tests);
}

/// Empty unless the choice is among constants alone.
std::vector<std::uint64_t> arms_of(const term::Store& store, TermId choice) {
  std::vector<std::uint64_t> values;
  absl::flat_hash_set<TermId> seen;
  for (std::vector pending{choice}; !pending.empty();) {
    const TermId term = pending.back();
    pending.pop_back();
    if (!seen.insert(term).second) continue;
    if (const auto bits = store.word_value(term)) {
      values.push_back(*bits);
    } else if (store.op(term) == Op::select) {
      pending.insert(pending.end(), {store.operands(term)[1], store.operands(term)[2]});
    } else {
      return {};
    }
  }
  return values;
}

/// With the constant part of its index in its anchor, as the executor makes it.
TermId tidy_lookup(term::Store& store, TermId lookup) {
  const term::Operands in = store.operands(lookup);
  const term::Linear form = term::Linear::of(store, in[1], {});
  const __int128_t element = __int128_t{in[0].offset()} + static_cast<std::int64_t>(form.constant);
  if (element < -kMaxElements || element > kMaxElements) return lookup;
  const TermId anchor = store.variable(in[0].stream(), static_cast<std::int64_t>(element));
  return form.parts.empty() ? anchor : store.element(anchor, form.in_units_of(store, 1));
}

}  // namespace

std::vector<Sides> at_each_value(term::Store& store, Sides sides, const Budget& budget) {
  constexpr std::size_t kMostTerms = 8'000'000;
  const term::Cone cone(store, sides);
  std::optional<TermId> steering = steering_variable(store, cone);
  if (!steering) steering = steering_choice(store, cone);
  if (!steering) return {};
  const auto values = steering->is_variable() ? term::few_values(store, *steering) : arms_of(store, *steering);
  if (values.size() * cone.size() > kMostTerms) return {};
  std::vector<Sides> cases;
  cases.reserve(values.size());
  for (const std::uint64_t bits : values) {
    const TermId value = store.word(store.width(*steering), bits);
    const auto chosen = [&](TermId term) { return term == *steering ? std::optional(value) : std::nullopt; };
    Substitution given(store, budget, chosen, [&, symbol = *steering](TermId term) {
      term::Operands in = store.operands(term);
      const bool is_lookup = store.op(term) == Op::element;
      if (std::find(in.begin() + (is_lookup ? 1 : 0), in.end(), symbol) != in.end()) {
        std::replace(in.begin() + (is_lookup ? 1 : 0), in.end(), symbol, value);
        term = store.remake(store, term, in);
      }
      return is_lookup ? tidy_lookup(store, term) : term;
    });
    const auto of = [&](TermId side) {
      const TermId image = given.apply(side);
      return image == *steering ? value : image;
    };
    cases.push_back({of(sides[0]), of(sides[1])});
  }
  return cases;
}

}  // namespace kerneq::prove
