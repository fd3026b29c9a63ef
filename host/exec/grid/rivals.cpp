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
      throw Undecided(
          fmt::format("launches that may run at once write parts of one element of {}; give it a narrower type",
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
        setting_.faults.add({unordered_category(mine.piece->update, theirs.piece->update, false),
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

bool meet(std::span<const Template* const> templates, const WritesByTensor& own, const WritesByTensor& theirs,
          const Budget& budget) {
  bool found = !find_conflicts(templates, {}, theirs, 1, budget).with_others.empty();
  for (const auto& [tensor, writes] : own)
    for_each_clash(writes, theirs[tensor], budget, [&](const Span&, const Span&) { found = true; });
  return found;
}

void Rivals::add_launch(const Queueing& queueing) {
  const auto launch = static_cast<std::uint32_t>(queueings_.size());
  queueings_.push_back(queueing);
  has_rivals_.push_back(!queueing.unordered.empty());
  if (!has_rivals_.back()) without_rivals_[queueing.stream].push_back(launch);
  for (const auto& [stream, distance] : queueing.unordered) {
    farthest_ = std::max(farthest_, distance);
    for (auto& rest = without_rivals_[stream]; !rest.empty() && launch - rest.back() <= distance; rest.pop_back())
      has_rivals_[rest.back()] = true;
  }
}

bool Rivals::add_overlap(std::uint32_t earlier, std::uint32_t dependent) {
  has_rivals_[earlier] = has_rivals_[dependent] = true;
  farthest_ = std::max(farthest_, dependent - earlier);
  return overlaps_.emplace(earlier, dependent).second;
}

void Rivals::note_early_part(std::uint32_t launch, std::vector<std::unique_ptr<Template>> templates) {
  if (has_rivals_[launch]) early_parts_[launch] = std::move(templates);
}

Rivals::Templates Rivals::early_part(std::uint32_t launch) const {
  Templates all;
  if (const auto own = early_parts_.find(launch); own != early_parts_.end()) {
    for (const auto& made : own->second) all.push_back(made.get());
  }
  return all;
}

bool Rivals::are_rivals(std::uint32_t a, std::uint32_t b) const {
  const auto [earlier, later] = std::minmax(a, b);
  return overlap(earlier, later) || queueings_[later].races(queueings_[earlier], later - earlier);
}

std::vector<std::uint32_t> Rivals::rivals_of(std::uint32_t launch) const {
  std::vector<std::uint32_t> found;
  const std::size_t end = has_rivals_[launch] ? std::min<std::size_t>(queueings_.size(), launch + farthest_ + 1) : 0;
  for (std::uint32_t other = launch - std::min(launch, farthest_); other < end; ++other) {
    if (are_rivals(launch, other)) found.push_back(other);
  }
  return found;
}

Rivals::Templates Rivals::joined(std::span<const Templates> run, std::span<const std::uint32_t> launches) {
  Templates all;
  for (const std::uint32_t launch : launches) all.insert(all.end(), run[launch].begin(), run[launch].end());
  return all;
}

bool Rivals::streams_meet(const Budget& budget) const {
  constexpr std::size_t kMostStreams = 64;
  std::map<std::uint64_t, std::vector<std::uint32_t>> launches;
  for (std::uint32_t launch = 0; launch < current_.size(); ++launch) {
    if (has_rivals_[launch]) launches[queueings_[launch].stream].push_back(launch);
  }
  // With rivals that are never far apart, it is quicker to ask each pair.
  if (!overlaps_.empty() || launches.size() > kMostStreams || farthest_ <= kMostStreams) return true;
  std::vector<std::pair<Templates, WritesByTensor>> streams;
  for (const auto& [stream, own] : launches) {
    const Templates all = joined(current_, own);
    streams.emplace_back(all, WritesByTensor(all, budget));
  }
  for (const auto& [templates, own] : streams) {
    for (const auto& other : streams) {
      if (&other.second != &own && meet(templates, own, other.second, budget)) return true;
    }
  }
  return false;
}

void Rivals::forget_runs() {
  current_.assign(queueings_.size(), {});
  first_.clear();
  early_parts_.clear();
  kept_.clear();
  starts_.clear();
}

void Rivals::note_start(std::uint32_t launch, std::span<const Contents> contents) {
  if (!first_.empty() && has_rivals_[launch]) starts_[launch].assign(contents.begin(), contents.end());
}

std::optional<Span> Rivals::before_rivals(const Setting& setting, std::uint32_t tensor, std::int64_t element) const {
  std::optional<Span> older;
  for (Span span = setting.contents[tensor].at(element);
       span.source != nullptr && are_rivals(setting.launch, span.source->launch);) {
    older = span = starts_.at(span.source->launch)[tensor].at(element);
  }
  return older;
}

void Rivals::note(std::uint32_t launch, std::span<const std::unique_ptr<Template>> templates, bool has_protocol) {
  if (!has_rivals_[launch]) return;
  if (has_protocol) with_protocols_.insert(launch);
  for (const auto& made : templates) current_[launch].push_back(made.get());
}

bool Rivals::need_second_run(absl::FunctionRef<const Plan&(std::uint32_t)> plan_of, std::span<const Tensor> tensors,
                             std::vector<std::unique_ptr<Template>>& templates, const Budget& budget) {
  if (std::ranges::all_of(current_, &Templates::empty)) return false;
  std::vector<WritesByTensor> writes;
  for (std::uint32_t launch = 0; launch < current_.size(); ++launch) {
    for (const auto& written : writes.emplace_back(current_[launch], budget)) {
      // Reads of such a tensor are recorded only by a launch that writes it.
      if (const Tensor& tensor = tensors[written.first]; tensor.role == Role::in) {
        throw Undecided(fmt::format("{}: the launch writes {} while another may run; give it the role inout",
                                    plan_of(launch).launch.where.str(), tensor.name));
      }
    }
  }
  if (!streams_meet(budget)) return false;

  const auto synchronises = [&](std::uint32_t launch) {
    return with_protocols_.contains(launch) || has_device_fence(*plan_of(launch).kernel);
  };
  bool any_meet = false;
  for (std::uint32_t launch = 0; launch < queueings_.size(); ++launch) {
    for (const std::uint32_t rival : rivals_of(launch)) {
      const bool have_met = meet(current_[launch], writes[launch], writes[rival], budget);
      if (have_met && (synchronises(launch) || synchronises(rival))) {
        throw Undecided(fmt::format(
            "{}: the launch shares memory with that at {}, which may run beside it; fences and locks between "
            "launches are not modelled",
            plan_of(launch).launch.where.str(), plan_of(rival).launch.where.str()));
      }
      any_meet |= have_met;
    }
  }
  if (!any_meet) return false;
  first_ = std::exchange(current_, std::vector<Templates>(queueings_.size()));
  kept_ = std::exchange(templates, {});
  return true;
}

WritesByTensor Rivals::writes_against(std::uint32_t launch, const Budget& budget) const {
  if (first_.empty()) return {};
  Templates all;
  for (const std::uint32_t rival : rivals_of(launch))
    std::ranges::copy(overlap(launch, rival) ? early_part(rival) : first_[rival], std::back_inserter(all));
  return {all, budget};
}

bool Rivals::mark_shared_cells(const Setting& setting, std::size_t most_conflicts, std::span<Contents> contents,
                               std::vector<std::unique_ptr<Template>>& templates) const {
  if (first_.empty()) return true;
  bool is_whole = true;
  for (const bool is_early : {false, true}) {
    std::vector<std::uint32_t> rivals = rivals_of(setting.launch);
    std::erase_if(rivals, [&](std::uint32_t rival) { return overlap(rival, setting.launch) != is_early; });
    if (rivals.empty()) continue;
    const WritesByTensor own(is_early ? early_part(setting.launch) : current_[setting.launch], setting.budget);
    const WritesByTensor others(joined(current_, rivals), setting.budget);
    for (const auto& [tensor, writes] : own) {
      if (others[tensor].empty()) continue;
      auto made = std::make_unique<Template>(setting.inputs, setting.plan.code.arithmetic);
      Marker marker(setting, tensor, *made);
      for_each_clash(writes, others[tensor], setting.budget, [&](const Span& mine, const Span& theirs) {
        is_whole &= marker.size() / 1024 < most_conflicts;
        for (std::int64_t at = theirs.begin; at < theirs.end && is_whole; ++at) marker.mark(mine, theirs, at);
      });
      if (marker.size() == 0) continue;
      contents[tensor].overwrite(marker.finish());
      templates.push_back(std::move(made));
    }
  }
  return is_whole;
}

}  // namespace kerneq::exec
