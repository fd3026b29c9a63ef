#include "exec/grid/commit.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include "base/reversed.h"
#include "exec/grid/composite.h"

namespace kerneq::exec {
namespace {

using term::TermId;

/// Applies the writes of several CTAs to one cell.
class Combiner {
 public:
  Combiner(Composer& composer, std::int64_t element)
      : composer_(composer),
        store_(composer.made.store),
        values_(composer.values),
        type_(composer.type),
        element_(element),
        cell(composer.before(element)) {}

  void apply(const Span& span) {
    const Cell write = composer_.copy(span, element_);
    const Update& update = span.piece->update;
    const unsigned width = bit_size(type_);
    const Actor actor{composer_.setting.launch, span.cta(), write.site};
    const Value operand = values_.of_element(write.value, held_as(update, type_));
    Value value =
        raced({operand, update, !update.commutes() && span.piece->history != History::blended, write.written, actor});
    const Value old = values_.of_element(cell.value, type_);
    if (update.commutes()) {
      // The operand is the identity where it is not written, but its marks may not be.
      if (value != operand) value = values_.select(write.written, value, identity(update, width), width);
      const Fault unset{.category = FaultCategory::uninitialized, .first = actor, .place = composer_.place(element_)};
      const TermId is_unset = store_.both(store_.negation(cell.written), write.written);
      value = values_.combine(update, composer_.marked(is_unset, unset, old), value, width);
    } else if (cell.written != term::kFalse) {
      value = values_.select(write.written, value, old, width);
    }
    cell = {values_.element(value, type_), store_.either(cell.written, write.written), write.site, write.launch};
  }

 private:
  /// Earlier writers of the cell that do the same thing.
  struct Rival {
    Value value;
    Update update;
    bool is_store;  ///< so that its value does not depend on what the cell held
    TermId condition;
    Actor actor;
  };

  /// Marks the write's value wherever its order with an earlier CTA's could matter.
  Value raced(const Rival& write) {
    Value value = write.value;
    for (const Rival& rival : reversed(rivals_)) {
      if (write.update.commutes_with(rival.update) && !write.update.within_cta && !rival.update.within_cta) continue;
      const bool compares = write.is_store && rival.is_store;
      const TermId matters = compares ? values_.may_differ(write.value, rival.value, bit_size(type_)) : term::kTrue;
      value = composer_.marked(
          store_.both(rival.condition, matters),
          {unordered_category(write.update, rival.update, false), write.actor, rival.actor, composer_.place(element_)},
          value);
      if (rival.condition == term::kTrue && !rival.update.commutes()) break;  // it carries the marks of those before it
    }
    const auto same = std::ranges::find_if(rivals_, [&](const Rival& rival) {
      return rival.update == write.update && rival.is_store == write.is_store &&
             (write.update.commutes() || rival.value == value);
    });
    if (same != rivals_.end() && (write.update.commutes() || write.condition != term::kTrue)) {
      same->condition = store_.either(same->condition, write.condition);
    } else {
      rivals_.push_back({value, write.update, write.is_store, write.condition, write.actor});
    }
    return value;
  }

  Composer& composer_;
  term::Store& store_;
  Values& values_;
  Type type_;
  std::int64_t element_;
  std::vector<Rival> rivals_;

 public:
  Cell cell;
};

/// Whether they all add, on every input, something that no fault has touched.
bool are_harmless_addends(std::span<const Span> writers) {
  const Update& first = writers.front().piece->update;
  absl::flat_hash_set<const Cell*> seen;
  return first.op == Update::Op::add && !first.within_cta && std::ranges::all_of(writers, [&](const Span& span) {
           const std::span cells(&span.cell(span.begin), span.end - span.begin);
           const auto is_harmless = [](const Cell& cell) {
             return cell.written == term::kTrue && !cell.value.has(TermId::kMarked);
           };
           return span.piece->update == first && !span.piece->partial &&
                  (!seen.insert(cells.data()).second || std::ranges::all_of(cells, is_harmless));
         });
}

void add_together(const Setting& setting, std::span<const Span> writers, Stretches& stretches) {
  if (writers.size() > 1 && std::ranges::any_of(writers, [](const Span& span) { return span.piece->partial; })) {
    throw Undecided(fmt::format("several CTAs write parts of one element of {}; give it a narrower type",
                                setting.tensors[writers.front().piece->tensor].name));
  }
  for (std::int64_t at = writers.front().begin; at < writers.front().end;) {
    const std::int64_t end = stretches.open(at, writers.front().end);
    for (const Span& writer : writers) {
      stretches.alignment.note(&writer.cell(at));
      add_instance(stretches.alignment, *writer.source, writer.instance);
    }
    stretches.close([&](Composer& composer, std::int64_t element) {
      Combiner combiner(composer, element);
      for (const Span& writer : writers) {
        setting.budget.poll();
        combiner.apply(writer);
      }
      return combiner.cell;
    });
    at = end;
  }
}

}  // namespace

std::vector<Band> commit(const Setting& setting, std::uint32_t tensor, const Writes& writes,
                         std::vector<std::unique_ptr<Template>>& templates, bool wants_sums) {
  Stretches stretches(setting, tensor, templates);
  const auto alone = [&](const Band& band) {
    if (!band.piece->conditional && !band.piece->update.commutes()) return stretches.bands.push_back(band);
    for (std::int64_t at = band.begin; at < band.end;) {
      const Span span = band.span_at(at);
      add_together(setting, std::span(&span, 1), stretches);
      at = span.end;
    }
  };
  const bool may_leave_out = !wants_sums && is_float(setting.tensors[tensor].type);
  const auto together = [&](std::span<const Span> writers) {
    add_together(setting, may_leave_out && are_harmless_addends(writers) ? writers.first(1) : writers, stretches);
  };
  writes.sweep(alone, together, setting.budget);
  return std::move(stretches.bands);
}

}  // namespace kerneq::exec
