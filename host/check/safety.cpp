#include "check/safety.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/elements.h"
#include "base/words.h"
#include "check/coverage.h"
#include "check/faults.h"
#include "decide/exact/evaluator.h"
#include "term/marks.h"

namespace kerneq {
namespace {

using exec::FaultCategory;
using term::TermId;

constexpr std::size_t kMostSuspectsAtOnce = 256;
constexpr std::size_t kFaultCategories = static_cast<std::size_t>(FaultCategory::unmodelled) + 1;

/// A fault at one position of a scatter tends to be at all of them, so one of each kind is tried before all are.
std::optional<Verdict> at_every_position(const exec::Program& program,
                                         absl::FunctionRef<std::optional<Verdict>(std::optional<std::size_t>)> find) {
  const auto has_positions = [](const auto& source) { return exec::has_positions(*source); };
  if (auto found = find(std::nullopt); found || std::ranges::none_of(program.templates(), has_positions)) return found;
  return find(exec::positions_in(program.inputs()));
}

bool is_doubt(FaultCategory category) { return category >= FaultCategory::order; }

}  // namespace

/// Some suspects in one store, with the condition under which each kind of mark reaches each.
class Safety::Batch {
 public:
  Batch(Safety& safety, const exec::Program& program, Side side, std::span<const reduce::Suspect>& rest)
      : safety_(safety), program_(program), side_(side), store_(program.inputs()), suspects_(rest) {
    std::vector<term::Marks> marks;
    for (std::size_t kind = 0; kind < kFaultCategories; ++kind) {
      marks.emplace_back(store_,
                         [kind](std::uint64_t cause) { return exec::Faults::category(cause) == FaultCategory(kind); });
    }
    reduce::Instantiation instantiation(store_);
    // Suspects that ask what earlier ones have asked do not count, or each batch would prove the same again.
    absl::flat_hash_set<TermId> asked;
    for (bool settled = false;
         !settled && !rest.empty() && asked.size() < kMostSuspectsAtOnce && !instantiation.is_full();) {
      terms_.push_back(rest.front().expand(instantiation, store_));
      rest = rest.subspan(1);
      const std::size_t questions = faults_.size() + doubts_.size();
      for (std::size_t kind = 0; kind < kFaultCategories; ++kind) {
        safety_.budget_.poll();
        const TermId condition = marks[kind].reached(terms_.back());
        if (condition != term::kFalse)
          (is_doubt(FaultCategory(kind)) ? doubts_ : faults_)
              .push_back({terms_.size() - 1, FaultCategory(kind), condition});
        asked.insert(condition);
        settled |= condition == term::kTrue && FaultCategory(kind) != FaultCategory::schedule;
      }
      // Its conditions have cancelled, so nobody will ask about its stores.
      safety_.notes_.stores_may_differ |=
          terms_.back().has(TermId::kMarked) && faults_.size() + doubts_.size() == questions;
    }
  }

  struct Finding {
    Verdict verdict;
    bool is_final = true;  ///< whether a later suspect can still show a fault
  };

  std::optional<Finding> settle() {
    const Outcome fault = ask(faults_);
    const auto* reached = std::get_if<decide::Reached>(&fault);
    // What runs after something that is not modelled may not be what the GPU would run.
    if (reached != nullptr) {
      const std::size_t first_fault = faults_[reached->index].suspect;
      std::erase_if(doubts_,
                    [&](const Question& doubt) { return doubt.suspect >= first_fault || allows_later_faults(doubt); });
    }
    std::stable_partition(doubts_.begin(), doubts_.end(),
                          [&](const Question& doubt) { return doubt.category != FaultCategory::schedule; });
    if (const Outcome doubt = ask(doubts_); !std::holds_alternative<decide::Excluded>(doubt)) {
      const auto* open = std::get_if<decide::Open>(&doubt);
      const Question& question = doubts_[open != nullptr ? open->index : std::get<decide::Reached>(doubt).index];
      return Finding{Unknown{describe_doubt(program_, side_, culprit(question).first, open == nullptr)},
                     !allows_later_faults(question)};
    }
    if (reached != nullptr) {
      const Question& question = faults_[reached->index];
      auto [cause, inputs] = culprit(question);
      const Inputs& input = inputs ? *inputs : reached->inputs;
      Unsafe unsafe = describe_fault(program_, side_, located(cause, suspects_[question.suspect], input),
                                     suspects_[question.suspect]);
      if (question.condition != term::kTrue) unsafe.inputs = input;
      return Finding{std::move(unsafe)};
    }
    const auto* open = std::get_if<decide::Open>(&fault);
    if (open == nullptr) return std::nullopt;
    const exec::Fault cause = culprit(faults_[open->index]).first;
    const Unsafe unsafe = describe_fault(program_, side_, cause, suspects_[faults_[open->index].suspect]);
    return Finding{Unknown{fmt::format("{}: a fault could be neither reached nor excluded ({}): {}",
                                       program_.location(cause.first.launch, cause.first.site).str(), unsafe.message,
                                       open->reason)},
                   false};
  }

 private:
  struct Question {
    std::size_t suspect;
    FaultCategory category;
    TermId condition;
  };

  [[nodiscard]] bool allows_later_faults(const Question& doubt) const {
    return suspects_[doubt.suspect].cell || doubt.category == FaultCategory::schedule;
  }

  Outcome ask(std::span<const Question> questions) {
    std::vector<TermId> conditions;
    for (const Question& question : questions) conditions.push_back(question.condition);
    return safety_.reach(store_, conditions);
  }

  /// The fault, at the place that its address has on this input.
  exec::Fault located(exec::Fault fault, const reduce::Suspect& suspect, const Inputs& inputs) {
    if (!fault.offset) return fault;
    const TermId offset = reduce::Instantiation(store_).term(*suspect.source, suspect.instance, *fault.offset);
    const exact::Value value = exact::evaluate(store_, offset, inputs, safety_.budget_);
    if (value.is_known()) fault.place.offset = static_cast<std::int64_t>(value.bits());
    return fault;
  }

  /// Which of the marks of that kind to blame, with an input that reaches it if there was a choice.
  std::pair<exec::Fault, std::optional<Inputs>> culprit(const Question& question) {
    constexpr std::size_t kMostTried = 16;
    const TermId term = terms_[question.suspect];
    std::vector<std::uint64_t> causes = term::causes_in(store_, term);
    std::erase_if(causes, [&](std::uint64_t cause) { return exec::Faults::category(cause) != question.category; });
    std::vector<TermId> conditions;
    for (std::size_t i = 0; i < std::min(causes.size(), kMostTried); ++i) {
      conditions.push_back(term::Marks(store_, [&](std::uint64_t cause) { return cause == causes[i]; }).reached(term));
      if (conditions.back() == question.condition) return {program_.faults()[causes[i]], std::nullopt};
    }
    const Outcome outcome = safety_.reach(store_, conditions);
    if (const auto* reached = std::get_if<decide::Reached>(&outcome))
      return {program_.faults()[causes[reached->index]], reached->inputs};
    return {program_.faults()[causes.back()], std::nullopt};
  }

  Safety& safety_;
  const exec::Program& program_;
  Side side_;
  term::Store store_;
  std::span<const reduce::Suspect> suspects_;
  std::vector<TermId> terms_;
  std::vector<Question> faults_;
  std::vector<Question> doubts_;
};

Safety::Outcome Safety::reach(term::Store& store, std::span<const TermId> conditions) {
  if (std::ranges::all_of(conditions, [](TermId condition) { return condition == term::kFalse; }))
    return decide::Excluded{};
  Outcome outcome = decide::reach(store, conditions, options_, budget_, notes_);
  if (const auto* excluded = std::get_if<decide::Excluded>(&outcome))
    evidence_ = std::max(evidence_, excluded->evidence);
  return outcome;
}

std::optional<Verdict> Safety::of_program(const reduce::ProgramShapes& shapes, Side side) {
  return at_every_position(shapes.program(), [&](std::optional<std::size_t> fixed) {
    return of_suspects(shapes.program(), side, reduce::find_suspects(shapes, fixed, budget_));
  });
}

std::optional<Verdict> Safety::of_suspects(const exec::Program& program, Side side,
                                           std::span<const reduce::Suspect> suspects) {
  std::optional<Verdict> unsettled;
  for (std::span rest(suspects); !rest.empty();) {
    budget_.progress({"safety", suspects.size() - rest.size(), suspects.size()});
    const auto finding = Batch(*this, program, side, rest).settle();
    if (finding && finding->is_final) return finding->verdict;
    if (finding && !unsettled) unsettled = finding->verdict;
  }
  return unsettled;
}

std::optional<Verdict> Safety::of_coverage(const reduce::ProgramShapes& shapes, Side side, const exec::Program* other) {
  return at_every_position(shapes.program(), [&](std::optional<std::size_t> fixed) {
    return of_omissions(shapes.program(), side, find_omissions(shapes, fixed, budget_), other);
  });
}

std::optional<Verdict> Safety::of_omissions(const exec::Program& program, Side side,
                                            std::span<const Omission> omissions, const exec::Program* other) {
  std::optional<Verdict> unsettled;
  for (std::span rest(omissions); !rest.empty();) {
    term::Store store(program.inputs());
    reduce::Instantiation instantiation(store);
    std::vector<TermId> conditions;
    while (conditions.size() < std::min(rest.size(), kMostSuspectsAtOnce) && !instantiation.is_full()) {
      const exec::Span& span = rest[conditions.size()].span;
      conditions.push_back(store.negation(
          span.source == nullptr ? term::kFalse
                                 : instantiation.term(*span.source, span.instance, span.cell(span.begin).written)));
    }
    const Outcome outcome = reach(store, conditions);
    if (const auto* reached = std::get_if<decide::Reached>(&outcome)) {
      const auto& [tensor, span] = rest[reached->index];
      Unsafe unsafe = describe_unwritten(program, side, {tensor, span.begin}, other);
      if (conditions[reached->index] != term::kTrue) unsafe.inputs = reached->inputs;
      return unsafe;
    }
    if (const auto* open = std::get_if<decide::Open>(&outcome); open != nullptr && !unsettled) {
      const auto& [tensor, span] = rest[open->index];
      unsettled = Unknown{fmt::format("the {} was not shown to write {} on every input: {}", words::name_of(side),
                                      element_name(program.inputs()[tensor], span.begin), open->reason)};
    }
    rest = rest.subspan(conditions.size());
  }
  return unsettled;
}

}  // namespace kerneq
