#include "term/copy.h"

#include <absl/container/node_hash_map.h>

#include "base/budget.h"
#include "term/loops.h"
#include "term/references.h"
#include "term/sum.h"
#include "term/walk.h"

namespace kerneq::term {

struct Copier::Expansions {
  absl::node_hash_map<std::pair<const Store*, std::vector<TermId>>, Copier> copiers;  ///< by the origins
  unsigned depth = 0;
};

void Copier::share(std::shared_ptr<Expansions>& shared) {
  if (!shared) shared = std::make_shared<Expansions>();
  expansions_ = shared.get();
}

TermId Copier::copy_reference(TermId node, Frame frame) {
  constexpr unsigned kDeepest = 4096;
  Reference own = Reference::of(source_, node);
  for (TermId& origin : own.origins) origin = copy(origin, frame);
  if (!std::ranges::all_of(own.origins, std::bind_front(&Store::is_input, &target_)))
    throw Undecided("a long chain of launches is read in a way that is not modelled");
  if (keeps_references_) return own.in(target_);
  if (expansions_ == nullptr) share(owned_);
  const auto origin = [own](StreamId from) {
    return own.origins[static_cast<std::size_t>(from) - own.store->tensors().size()];
  };
  const auto turns = [all = own.turns](LoopId loop) { return all[static_cast<std::size_t>(loop)]; };
  Copier& inner =
      expansions_->copiers.try_emplace({own.store, own.origins}, *own.store, target_, origin, turns).first->second;
  inner.expansions_ = expansions_;
  if (++expansions_->depth > kDeepest) throw Undecided("a value passes through too many launches");
  const TermId expanded = inner.copy(own.term);
  --expansions_->depth;
  return expanded;
}

Copier::Frame Copier::home(TermId node, Frame frame) const {
  while (frame != 0 && (source_.scope(node) >> source_.depth(frames_[frame - 1].loop) & 1U) == 0)
    frame = frames_[frame - 1].outer;
  return frame;
}

std::optional<TermId> Copier::recorded(TermId node, Frame frame) const {
  if (frame == 0) {
    const auto found = copies_.find(node.index());
    return found != copies_.end() ? std::optional(found->second) : std::nullopt;
  }
  const Turn& turn = frames_[frame - 1];
  const auto& places = places_[static_cast<std::size_t>(turn.loop)];
  const auto place = places.find(node.index());
  return place != places.end() && place->second < turn.copies.size() ? turn.copies[place->second] : std::nullopt;
}

void Copier::record(TermId node, Frame frame, TermId copy) {
  if (frame == 0) {
    copies_.emplace(node.index(), copy);
    return;
  }
  Turn& turn = frames_[frame - 1];
  auto& places = places_[static_cast<std::size_t>(turn.loop)];
  const std::uint32_t place = places.try_emplace(node.index(), places.size()).first->second;
  if (place >= turn.copies.size()) turn.copies.resize(places.size());
  turn.copies[place] = copy;
}

TermId Copier::copy(TermId term, Frame frame) {
  const auto is_done = [&](TermId node) {
    const Frame own = home(node, frame);
    if (recorded(node, own)) return true;
    const bool is_unrolled = source_.op(node) == Op::loop && !keep_.loop;
    if (!is_unrolled && !is_reference(source_, node)) return false;
    record(node, own, is_unrolled ? unroll(node, own) : copy_reference(node, own));
    return true;
  };
  walk(source_, term, is_done, [&](TermId node) { record(node, home(node, frame), copy_node(node, frame)); });
  return copied(term, frame);
}

TermId Copier::copy_node(TermId node, Frame frame) {
  if (source_.op(node) == Op::sum) return copy_sum(node, frame);
  if (source_.op(node) == Op::carried) {
    const auto slot = static_cast<std::uint32_t>(source_.payload(node));
    return target_.carried(kept(loop_of(source_, node)), slot, node.has(TermId::kPartial));
  }
  Operands operands = source_.operands(node);
  for (TermId& operand : operands) operand = copied(operand, frame);
  return target_.remake(source_, node, operands);
}

LoopId Copier::kept(LoopId loop) {
  const auto [known, is_new] = kept_.try_emplace(loop);
  if (is_new) known->second = keep_.loop(loop);
  return known->second;
}

TermId Copier::unroll(TermId loop, Frame outer) {
  const LoopId id = loop_of(source_, loop);
  const std::int64_t turns = turns_(id);
  places_.resize(source_.loop_count());
  const auto [known, is_new] = first_turns_.try_emplace({outer, id}, frames_.size() + 1);
  const Frame first = known->second;
  for (std::int64_t turn = 0; is_new && turn <= turns; ++turn) frames_.push_back({outer, id, turn});

  const std::vector<Recurrence> recurrences = recurrences_of(source_, loop);
  for (Frame frame = first; frame <= first + turns; ++frame) {
    for (const auto& [carried, initial, next] : recurrences) {
      if (!recorded(carried, frame))
        record(carried, frame, frame == first ? copy(initial, outer) : copy(next, frame - 1));
    }
  }
  return copied(recurrences.front().carried, first + turns);
}

TermId Copier::copied(TermId term, Frame frame) {
  if (!term.is_variable()) return recorded(term, home(term, frame)).value();
  const std::span<const Step> steps = source_.steps(term.stream());
  auto known = origins_.find(term.stream());
  if (known == origins_.end()) {
    const bool is_opened = std::ranges::any_of(steps, [&](const Step& step) { return step.loop == keep_.opened; });
    TermId origin = origin_(is_opened ? term.stream() : source_.root(term.stream()));
    for (const Step& step : keep_.loop ? steps : std::span<const Step>()) {
      if (step.loop == keep_.opened) continue;
      origin = target_.variable(target_.stepped(origin.stream(), {kept(step.loop), step.elements}), origin.offset());
    }
    known = origins_.emplace(term.stream(), origin).first;
  }
  std::int64_t offset = term.offset();
  for (const Step& step : steps) {
    Frame own = frame;
    while (own != 0 && frames_[own - 1].loop != step.loop) own = frames_[own - 1].outer;
    if (own != 0) offset += step.elements * frames_[own - 1].number;
  }
  const TermId origin = known->second;
  if (!origin.is_variable()) {
    const bool is_gathered = target_.op(origin) == Op::element;
    return is_gathered ? target_.element(target_.left(origin).advanced(offset), target_.right(origin)) : origin;
  }
  const TermId variable = origin.advanced(offset);
  return move_ ? move_(term.stream(), variable) : variable;
}

TermId Copier::copy_sum(TermId sum, Frame frame) {
  SumBuilder builder(target_);
  for (const Run& run : source_.runs(sum)) {
    if (run.count > 2 && run.left.is_variable() &&
        (run.right.is_variable() || (run.right == kOne && run.right_step == 0))) {
      const Run own{copied(run.left, frame), copied(run.right, frame), run.left_step, run.right_step, run.count};
      if (own.left.is_variable() && own.right.is_variable() == run.right.is_variable()) {
        builder.add(own);
        continue;
      }
    }
    for (std::uint32_t i = 0; i < run.count; ++i) {
      const TermId left = copied(run.left_at(i), frame);
      builder.add(left, copied(run.right_at(i), frame));
    }
  }
  return builder.finish();
}

}  // namespace kerneq::term
