#include "decide/obligations.h"

#include <algorithm>
#include <tuple>

#include "decide/twins.h"
#include "term/walk.h"

namespace kerneq::decide {
namespace {

using prove::Need;
using prove::Obligation;
using term::TermId;

constexpr std::uint64_t kStepsForAllSigns = 20'000'000;
constexpr std::uint64_t kQuickStepsForSigns = 200'000;

/// What is known of operands, each named by a key and a sign.
class KnownSigns {
 public:
  void add(std::uint64_t key, bool negated, Need need) {
    if (need != Need::nonzero) known_.emplace(key, negated, need);
    if (need == Need::positive) known_.emplace(key, negated, Need::nonnegative);
    if (need == Need::positive || need == Need::nonzero) known_.emplace(key, false, Need::nonzero);
  }
  [[nodiscard]] bool imply(std::uint64_t key, bool negated, Need need) const {
    return known_.contains(std::tuple(key, negated && need != Need::nonzero, need));
  }

 private:
  absl::flat_hash_set<std::tuple<std::uint64_t, bool, Need>> known_;
};

std::vector<TermId> operands_of(std::span<const Obligation> facts, std::span<const Obligation> open) {
  std::vector<TermId> operands;
  for (const std::span<const Obligation> list : {facts, open}) {
    for (const Obligation& obligation : list) operands.push_back(obligation.operand);
  }
  return operands;
}

}  // namespace

bool Obligations::is_open(TermId term) {
  const auto obligation = prove::obligation_of(bench_.store, term);
  return obligation && !discharged_.contains(term) && !bench_.ranges.met(*obligation);
}

bool Obligations::is_total(TermId term) {
  const auto is_sure = [&](TermId node) { return !bench_.ranges.doubtful(node); };
  if (is_sure(term)) return true;
  term::walk(
      bench_.store, term, [&](TermId node) { return is_sure(node) || total_.contains(node); },
      [&](TermId node) {
        bench_.budget.poll();
        bool total = !is_open(node);
        term::for_each_node_operand(bench_.store, node,
                                    [&](TermId operand) { total = total && (is_sure(operand) || total_.at(operand)); });
        total_.emplace(node, total);
      });
  return total_.at(term);
}

void Obligations::discharge(const Obligation& obligation) {
  discharged_.insert(obligation.operation);
  total_.clear();
}

std::vector<Obligation> Obligations::open_in(reduce::CellPair pair) {
  std::vector<Obligation> open;
  absl::flat_hash_set<TermId> seen;
  for (const TermId root : {pair.reference, pair.candidate}) {
    term::walk(
        bench_.store, root, [&](TermId node) { return seen.contains(node) || is_total(node); },
        [&](TermId node) {
          bench_.budget.poll();
          seen.insert(node);
          if (is_open(node)) open.push_back(*prove::obligation_of(bench_.store, node));
        });
  }
  std::vector<Obligation> fresh;
  for (const Obligation& obligation : open) {
    if (is_on_sign(obligation.need) && tried_.insert(obligation.operation).second) fresh.push_back(obligation);
  }
  if (const std::vector<Obligation> facts = fresh.empty() ? fresh : facts_in(pair); !facts.empty()) {
    discharge_by_signs(facts, fresh, false);
    discharge_by_twins(facts, fresh);
    discharge_by_signs(facts, fresh, true);
    std::erase_if(open, [&](const Obligation& x) { return discharged_.contains(x.operation); });
  }
  return open;
}

std::vector<Obligation> Obligations::facts_in(reduce::CellPair pair) {
  std::vector<Obligation> facts;
  absl::flat_hash_set<TermId> seen;
  for (const TermId root : {pair.reference, pair.candidate}) {
    term::walk(
        bench_.store, root, [&](TermId node) { return !node.has(TermId::kPartial) || seen.contains(node); },
        [&](TermId node) {
          bench_.budget.poll();
          seen.insert(node);
          const auto fact = prove::obligation_of(bench_.store, node);
          if (fact && is_on_sign(fact->need) && !bench_.ranges.doubtful(node) &&
              !bench_.store.literal_value(fact->operand))
            facts.push_back(*fact);
        });
  }
  return facts;
}

std::vector<std::optional<prove::Sign>> Obligations::signs(std::span<const TermId> reals, bool thorough) {
  if (steps_ >= kStepsForAllSigns) return std::vector<std::optional<prove::Sign>>(reals.size());
  const std::uint64_t before = bench_.prover.spent();
  auto found = bench_.prover.signs(reals, thorough ? kStepsForAllSigns / 4 : kQuickStepsForSigns);
  steps_ += bench_.prover.spent() - before;
  return found;
}

void Obligations::discharge_by_signs(std::span<const Obligation> facts, std::vector<Obligation>& open, bool thorough) {
  if (open.empty()) return;
  const auto found = signs(operands_of(facts, open), thorough);
  KnownSigns known;
  for (std::size_t i = 0; i < facts.size(); ++i) {
    if (found[i]) known.add(found[i]->key, found[i]->negated, facts[i].need);
  }
  for (std::size_t i = 0; i < open.size(); ++i) {
    const auto& sign = found[facts.size() + i];
    if (sign && known.imply(sign->key, sign->negated, open[i].need)) discharge(open[i]);
  }
  std::erase_if(open, [&](const Obligation& x) { return discharged_.contains(x.operation); });
}

void Obligations::discharge_by_twins(std::span<const Obligation> facts, std::vector<Obligation>& open) {
  if (open.empty()) return;
  Twins twins(bench_, operands_of(facts, open));
  KnownSigns known;
  for (const Obligation& fact : facts) known.add(fact.operand.bits(), false, fact.need);
  for (const Obligation& obligation : open) {
    if (known.imply(twins.first(obligation.operand).bits(), false, obligation.need)) discharge(obligation);
  }
  std::erase_if(open, [&](const Obligation& x) { return discharged_.contains(x.operation); });
}

}  // namespace kerneq::decide
