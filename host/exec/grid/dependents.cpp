#include "exec/grid/dependents.h"

#include <algorithm>

#include "exec/grid/rivals.h"
#include "exec/protocol/signals.h"

namespace kerneq::exec {
namespace {

/// `on_wait` gives the CTA an `on_idle`, which decides what happens once none of its threads can move.
Overlay waiting_until_idle(std::function<void(Cta&, Strand)> on_wait) {
  const auto decode = [on_wait = std::move(on_wait)](Decoder& d) {
    if (d.instruction.opcode != Opcode::griddepcontrol) return false;
    if (d.take(Modifier::launch_dependents)) {
      for_each_strand(d.emit, [](Cta& cta, Strand /*strand*/) { cta.dependency.has_triggered = true; });
      return true;
    }
    d.require(Modifier::wait);
    for_each_strand(d.emit, on_wait);
    d.emit.add(action::Wait{[](Cta& cta, Strand /*strand*/) { return cta.dependency.is_over; }});
    return true;
  };
  return {.instead = decode};
}

/// Ends the early part of one CTA.
struct EarlyEnd {
  Cta* cta;
  std::atomic<bool>* holds_back;
  std::size_t waiters = 0;
  bool depends_on_data = false;  ///< whether a thread waits on some inputs only

  bool operator()() const {
    // The other strands are held up at barriers, which they may pass on the inputs where that thread does not wait.
    if (depends_on_data && waiters < cta->live_strands)
      cta->give_up(0, "a barrier after a griddepcontrol.wait that is under a branch on data");
    if (cta->dependency.is_awaited && !cta->dependency.has_triggered) *holds_back = true;
    throw Parked{};
  }
};

/// By tensor, what the footprints leave out.
class Unlisted {
 public:
  Unlisted(std::span<const Template* const> templates, std::span<const Tensor> tensors) {
    for (const Template* source : templates) {
      for (const Range& read : source->reads) uses_[read.tensor].is_used = true;
      for (const Range& gather : source->gathers) uses_[gather.tensor].has_reads = true;
      for (const Piece& piece : source->pieces) uses_[piece.tensor].is_written = true;
      for (const Scatter& scatter : source->scatters) uses_[scatter.tensor].has_writes = true;
    }
    for (auto& [tensor, use] : uses_) {
      use.is_written |= use.has_writes;
      use.is_used |= use.is_written || use.has_reads;
      // A launch records its reads of these only if it writes them.
      has_written_input_ |=
          use.is_written && (tensors[tensor].role == Role::in || tensors[tensor].role == Role::consumed);
    }
  }

  [[nodiscard]] bool has_written_input() const { return has_written_input_; }
  [[nodiscard]] bool may_meet(const Unlisted& other) const {
    return std::ranges::any_of(uses_, [&](const auto& entry) {
      const auto& [tensor, own] = entry;
      const auto theirs = other.uses_.find(tensor);
      return theirs != other.uses_.end() &&
             ((own.has_writes && theirs->second.is_used) || (own.has_reads && theirs->second.is_written));
    });
  }

 private:
  struct Use {
    bool is_used = false;
    bool is_written = false;
    bool has_reads = false;  ///< at an index from data
    bool has_writes = false;
  };
  std::map<std::uint32_t, Use> uses_;
  bool has_written_input_ = false;
};

}  // namespace

Overlay until_dependency(std::atomic<bool>& holds_back) {
  return waiting_until_idle([&holds_back](Cta& cta, Strand strand) {
    if (!cta.on_idle) cta.on_idle = EarlyEnd{&cta, &holds_back};
    EarlyEnd& end = *cta.on_idle.target<EarlyEnd>();
    ++end.waiters;
    (cta.states[strand].path == Path::always ? cta.dependency.is_awaited : end.depends_on_data) = true;
  });
}

Overlay with_late_dependency(std::function<bool(std::uint32_t launch)> is_awaited) {
  return waiting_until_idle([is_awaited = std::move(is_awaited)](Cta& cta, Strand /*strand*/) {
    cta.on_idle = [&cta, is_awaited] {
      cta.memory.shadow().stop_expecting(is_awaited);
      return !std::exchange(cta.dependency.is_over, true);
    };
  });
}

void Dependents::add_launch(std::uint64_t stream, bool is_programmatic) {
  const auto launch = static_cast<std::uint32_t>(launches_.size());
  const auto [latest, is_first] = latest_.try_emplace(stream, launch);
  launches_.push_back({is_programmatic && !is_first ? std::optional(latest->second) : std::nullopt});
  latest->second = launch;
}

std::vector<std::uint32_t> Dependents::meetings(const Setting& setting, std::span<const Template* const> early,
                                                bool holds_back, std::span<const std::unique_ptr<Template>> earlier) {
  launches_[setting.launch].holds_back = holds_back;
  const auto is_idle = [](const Template* made) {
    return made->reads.empty() && made->pieces.empty() && made->gathers.empty() && made->scatters.empty();
  };
  if (std::ranges::all_of(early, is_idle)) return {};
  const WritesByTensor own(early, setting.budget);
  const Unlisted own_rest(early, setting.tensors);
  std::vector<std::uint32_t> met;
  for (auto other = launches_[setting.launch].prerequisite; other;
       other = launches_[*other].holds_back ? std::nullopt : launches_[*other].prerequisite) {
    const auto launch_of = [](const std::unique_ptr<Template>& made) { return made->launch; };
    std::vector<const Template*> templates;
    for (auto made = std::ranges::lower_bound(earlier, *other, {}, launch_of);
         made != earlier.end() && (*made)->launch == *other; ++made) {
      if (!(*made)->is_composite) templates.push_back(made->get());
    }
    const WritesByTensor theirs(templates, setting.budget);
    const Unlisted their_rest(templates, setting.tensors);
    if (own_rest.has_written_input() || own_rest.may_meet(their_rest) || their_rest.may_meet(own_rest) ||
        meet(early, own, theirs, setting.budget) || meet(templates, theirs, own, setting.budget))
      met.push_back(*other);
  }
  return met;
}

}  // namespace kerneq::exec
