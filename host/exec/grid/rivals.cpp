#include "exec/grid/rivals.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>

#include "exec/grid/conflicts.h"
#include "exec/memory/origins.h"
#include "exec/memory/races.h"

namespace kerneq::exec {
namespace {

bool may_clash(const Update& a, const Update& b) { return !a.commutes_with(b) || a.within_cta || b.within_cta; }

/// Gives `visit` each span of `other` that clashes with one of `own`, and that one.
void for_each_clash(const Writes& own, const Writes& other, const Budget& budget,
                    absl::FunctionRef<void(const Span&, const Span&)> visit) {
  if (other.empty()) return;
  own.within(0, std::numeric_limits<std::int64_t>::max(), [&](const Span& mine) {
    budget.poll();
    other.within(mine.begin, mine.end, [&](const Span& theirs) {
      if (may_clash(mine.piece->update, theirs.piece->update)) visit(mine, theirs);
    });
  });
}

bool has_device_fence(const ptx::Kernel& kernel) {
  return std::ranges::any_of(kernel.code, [](const ptx::Instruction& instruction) {
    using enum ptx::Modifier;
    return instruction.has_any({gpu, sys, gl}) && (instruction.is_any({ptx::Opcode::fence, ptx::Opcode::membar}) ||
                                                   instruction.has_any({acquire, release, acq_rel}));
  });
}

/// Makes a template of the marked cells of one tensor.
class Marker {
 public:
  Marker(const Setting& setting, std::uint32_t tensor, Template& made)
      : setting_(setting),
        tensor_(tensor),
        type_(setting.tensors[tensor].type),
        made_(made),
        values_(made.store, drifts_) {}

  [[nodiscard]] std::size_t size() const { return cells_.size(); }

  void mark(const Span& mine, const Span& theirs, std::int64_t element) {
    const auto is_store = [](const Span& span) {
      return !span.piece->update.commutes() && span.piece->history != History::blended;
    };
    if (mine.piece->partial || theirs.piece->partial) {
      throw Undecided(fmt::format("launches in two streams write parts of one element of {}; give it a narrower type",
                                  setting_.tensors[tensor_].name));
    }
    const unsigned width = bit_size(type_);
    const Cell a = copy(mine, element);
    const Cell b = copy(theirs, element);
    term::TermId matters = made_.store.both(a.written, b.written);
    if (is_store(mine) && is_store(theirs)) {
      matters = made_.store.both(
          matters, values_.may_differ(values_.of_element(a.value, type_), values_.of_element(b.value, type_), width));
    }
    if (matters == term::kFalse) return;

    const auto [known, is_new] = cells_.try_emplace(element);
    Cell& cell = known->second;
    if (is_new) cell = copy(setting_.contents[tensor_].at(element), element);
    const std::uint64_t cause =
        setting_.faults.add({unordered_trouble(mine.piece->update, theirs.piece->update, false),
                             {a.launch, mine.cta(), a.site},
                             Actor{b.launch, theirs.cta(), b.site},
                             {Layout::of_tensor(tensor_), element * byte_size(type_), byte_size(type_)}});
    cell.value = values_.element(
        values_.select(matters, values_.mark(width, cause), values_.of_element(cell.value, type_), width), type_);
  }

  std::vector<Band> finish() {
    for (const auto& [element, cell] : cells_) {
      if (made_.pieces.empty() || made_.pieces.back().begin + made_.pieces.back().length != element) {
        made_.pieces.push_back({{tensor_, Column::fixed, element, 0}, made_.cells.size()});
      }
      ++made_.pieces.back().length;
      made_.cells.push_back(cell);
    }
    made_.launch = setting_.launch;
    made_.instances.append(0, std::array<std::int64_t, 1>{});
    made_.finish();
    std::vector<Band> bands;
    bands.reserve(made_.pieces.size());
    for (const Piece& piece : made_.pieces) {
      bands.push_back({piece.begin, piece.begin + piece.length, &made_, &piece, 0, piece.begin});
    }
    return bands;
  }

 private:
  Cell copy(const Span& span, std::int64_t element) { return origins_.copy(span, element, Column::fixed); }

  const Setting& setting_;
  std::uint32_t tensor_;
  Type type_;
  Template& made_;
  Drifts drifts_;
  Values values_;
  Origins origins_{made_, values_, setting_.tensors, setting_.contents};
  std::map<std::int64_t, Cell> cells_;
};

}  // namespace

void Rivals::add_launch(std::span<const std::uint32_t> distances) {
  const auto launch = static_cast<std::uint32_t>(rivals_.size());
  rivals_.emplace_back();
  for (const std::uint32_t distance : distances) {
    rivals_[launch].push_back(launch - distance);
    rivals_[launch - distance].push_back(launch);
  }
}

void Rivals::forget_runs() {
  current_.assign(rivals_.size(), {});
  first_.clear();
  kept_.clear();
  starts_.clear();
}

void Rivals::note_start(std::uint32_t launch, std::span<const Contents> contents) {
  if (!first_.empty() && !rivals_[launch].empty()) starts_[launch].assign(contents.begin(), contents.end());
}

std::optional<Span> Rivals::before_rivals(const Setting& setting, std::uint32_t tensor, std::int64_t element) const {
  std::optional<Span> older;
  for (Span span = setting.contents[tensor].at(element);
       span.source != nullptr && std::ranges::count(rivals_[setting.launch], span.source->launch) > 0;) {
    older = span = starts_.at(span.source->launch)[tensor].at(element);
  }
  return older;
}

void Rivals::note(std::uint32_t launch, std::span<const std::unique_ptr<Template>> templates, bool has_protocol) {
  if (rivals_[launch].empty()) return;
  if (has_protocol) with_protocols_.insert(launch);
  for (const auto& made : templates) current_[launch].push_back(made.get());
}

bool Rivals::need_second_run(absl::FunctionRef<const Plan&(std::uint32_t)> plan_of, std::span<const Tensor> tensors,
                             std::vector<std::unique_ptr<Template>>& templates, const Budget& budget) {
  if (std::ranges::all_of(current_, &Templates::empty)) return false;
  std::vector<std::vector<Writes>> writes;
  writes.reserve(current_.size());
  for (const Templates& of_launch : current_) writes.push_back(Writes::of(of_launch, tensors.size(), budget));

  const auto synchronises = [&](std::uint32_t launch) {
    return with_protocols_.contains(launch) || has_device_fence(*plan_of(launch).kernel);
  };
  bool any_meet = false;
  for (std::uint32_t launch = 0; launch < rivals_.size(); ++launch) {
    for (const std::uint32_t rival : rivals_[launch]) {
      bool meet = !find_conflicts(current_[launch], {}, writes[rival], 1, budget).with_others.empty();
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        // Reads of such a tensor are recorded only by a launch that writes it.
        if (tensors[i].role == Role::in && !writes[rival][i].empty()) {
          throw Undecided(fmt::format("{}: the launch writes {} while another stream runs; give it the role inout",
                                      plan_of(rival).launch.where.str(), tensors[i].name));
        }
        for_each_clash(writes[launch][i], writes[rival][i], budget, [&](const Span&, const Span&) { meet = true; });
      }
      if (meet && (synchronises(launch) || synchronises(rival))) {
        throw Undecided(
            fmt::format("{}: the launch shares memory with that at {}, in another stream; fences and locks between "
                        "launches are not modelled",
                        plan_of(launch).launch.where.str(), plan_of(rival).launch.where.str()));
      }
      any_meet |= meet;
    }
  }
  if (!any_meet) return false;
  first_ = std::exchange(current_, std::vector<Templates>(rivals_.size()));
  kept_ = std::exchange(templates, {});
  return true;
}

std::vector<Writes> Rivals::writes_against(std::uint32_t launch, std::size_t tensors, const Budget& budget) const {
  if (first_.empty()) return {};
  Templates all;
  for (const std::uint32_t rival : rivals_[launch]) all.insert(all.end(), first_[rival].begin(), first_[rival].end());
  return Writes::of(all, tensors, budget);
}

bool Rivals::mark_shared_cells(const Setting& setting, std::size_t most_conflicts, std::span<Contents> contents,
                               std::vector<std::unique_ptr<Template>>& templates) const {
  if (first_.empty()) return true;
  Templates earlier;
  for (const std::uint32_t rival : rivals_[setting.launch]) {
    earlier.insert(earlier.end(), current_[rival].begin(), current_[rival].end());
  }
  const std::vector<Writes> own = Writes::of(current_[setting.launch], contents.size(), setting.budget);
  const std::vector<Writes> others = Writes::of(earlier, contents.size(), setting.budget);
  bool is_whole = true;
  for (std::uint32_t tensor = 0; tensor < contents.size(); ++tensor) {
    if (own[tensor].empty() || others[tensor].empty()) continue;
    auto made = std::make_unique<Template>(setting.inputs, setting.plan.code.arithmetic);
    Marker marker(setting, tensor, *made);
    for_each_clash(own[tensor], others[tensor], setting.budget, [&](const Span& mine, const Span& theirs) {
      is_whole &= marker.size() / 1024 < most_conflicts;
      for (std::int64_t at = theirs.begin; at < theirs.end && is_whole; ++at) marker.mark(mine, theirs, at);
    });
    if (marker.size() == 0) continue;
    contents[tensor].overwrite(marker.finish());
    templates.push_back(std::move(made));
  }
  return is_whole;
}

}  // namespace kerneq::exec
