#include "exec/grid/commit.h"

#include <fmt/core.h>

#include "base/reversed.h"

namespace kerneq::exec {
namespace {

using term::TermId;

/// A combined template has a column for each input.
Column column_of(std::size_t tensor) { return Column(tensor + 1); }

/// Makes the template for one stretch.
class Combiner {
 public:
  Combiner(const Setting& setting, std::uint32_t tensor, Template& made)
      : setting_(setting),
        tensor_(tensor),
        type_(setting.tensors[tensor].type),
        made_(made),
        values_(made.store, drifts_) {}

  void combine(const Span& before, std::span<const Span> writers) {
    std::vector<term::Copier> copiers;
    copiers.reserve(writers.size());
    for (const Span& writer : writers) copiers.push_back(copier(writer));
    std::optional<term::Copier> earlier;
    if (before.source != nullptr) earlier.emplace(copier(before));

    const Tensor& tensor = setting_.tensors[tensor_];
    for (std::int64_t element = before.begin; element < before.end; ++element) {
      Cell cell = earlier ? copied(*earlier, before.cell(element))
                          : initial_cell(
                                made_.store, tensor, tensor_, [&](std::size_t of) { return stream(of); }, element);
      rivals_.clear();
      for (std::size_t i = 0; i < writers.size(); ++i) {
        setting_.budget.poll();
        apply(cell, copied(copiers[i], writers[i].cell(element)), writers[i], element);
      }
      made_.cells.push_back(cell);
    }
    made_.pieces.push_back({{tensor_, Column::fixed, before.begin, before.end - before.begin}});
    made_.store.freeze();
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

  term::StreamId stream(std::size_t tensor) {
    const auto [known, is_new] = streams_.try_emplace(tensor);
    if (is_new) known->second = made_.add_stream(tensor, column_of(tensor));
    return known->second;
  }

  term::Copier copier(const Span& span) {
    return {span.source->store, made_.store,
            [this, span](term::StreamId from) {
              return made_.store.variable(stream(span.source->store.tensor_index(from)),
                                          span.shift(span.source->column(from)));
            },
            std::bind_front(&Span::turns, span)};
  }

  static Cell copied(term::Copier& copier, Cell cell) {
    cell.value = copier.copy(cell.value);
    cell.written = copier.copy(cell.written);
    return cell;
  }

  Value marked(TermId condition, Fault cause, const Value& value) {
    if (condition == term::kFalse) return value;
    return values_.select(condition, values_.mark(bit_size(type_), setting_.faults.add(std::move(cause))), value,
                          bit_size(type_));
  }

  /// Marks the write's value wherever its order with an earlier CTA's could matter.
  Value raced(const Rival& write, const Place& place) {
    Value value = write.value;
    for (const Rival& rival : reversed(rivals_)) {
      if (write.update.commutes_with(rival.update) && !write.update.within_cta && !rival.update.within_cta) continue;
      const bool compares = write.is_store && rival.is_store;
      const TermId matters = compares ? values_.may_differ(write.value, rival.value, bit_size(type_)) : term::kTrue;
      value = marked(made_.store.both(rival.condition, matters),
                     {unordered_trouble(write.update, rival.update, false), write.actor, rival.actor, place}, value);
      if (rival.condition == term::kTrue && !rival.update.commutes()) break;  // it carries the marks of those before it
    }
    const auto same = std::ranges::find_if(rivals_, [&](const Rival& rival) {
      return rival.update == write.update && rival.is_store == write.is_store &&
             (write.update.commutes() || rival.value == value);
    });
    if (same != rivals_.end() && (write.update.commutes() || write.condition != term::kTrue)) {
      same->condition = made_.store.either(same->condition, write.condition);
    } else {
      rivals_.push_back({value, write.update, write.is_store, write.condition, write.actor});
    }
    return value;
  }

  void apply(Cell& cell, const Cell& write, const Span& span, std::int64_t element) {
    const Update& update = span.piece->update;
    const unsigned width = bit_size(type_);
    const Actor actor{setting_.launch, span.cta(), write.site};
    const Place place{Layout::of_tensor(tensor_), element * byte_size(type_), byte_size(type_)};
    const Value operand = values_.of_element(write.value, held_as(update, type_));
    Value value = raced(
        {operand, update, !update.commutes() && span.piece->history != History::blended, write.written, actor}, place);
    const Value old = values_.of_element(cell.value, type_);
    if (update.commutes()) {
      // The operand is the identity where it is not written, but its marks may not be.
      if (value != operand) value = values_.select(write.written, value, identity(update, width), width);
      const Fault unset{.trouble = Trouble::uninitialized, .first = actor, .place = place};
      const TermId is_unset = made_.store.both(made_.store.negation(cell.written), write.written);
      value = values_.combine(update, marked(is_unset, unset, old), value, width);
    } else if (cell.written != term::kFalse) {
      value = values_.select(write.written, value, old, width);
    }
    cell = {values_.element(value, type_), made_.store.either(cell.written, write.written), write.site, write.launch};
  }

  const Setting& setting_;
  std::uint32_t tensor_;
  Type type_;
  Template& made_;
  Drifts drifts_;
  Values values_;
  absl::flat_hash_map<std::size_t, term::StreamId> streams_;
  std::vector<Rival> rivals_;
};

class Committer {
 public:
  Committer(const Setting& setting, std::uint32_t tensor, std::vector<std::unique_ptr<Template>>& templates)
      : setting_(setting),
        tensor_(tensor),
        templates_(templates),
        before_(setting.contents[tensor], 0),
        alignment_(setting.inputs.size()) {}

  void add_alone(const Band& band) {
    if (!band.piece->conditional && !band.piece->update.commutes()) return bands.push_back(band);
    for (std::int64_t at = band.begin; at < band.end;) {
      const Span span = band.span_at(at);
      add_together(std::span(&span, 1));
      at = span.end;
    }
  }

  void add_together(std::span<const Span> writers) {
    if (writers.size() > 1 && std::ranges::any_of(writers, [](const Span& span) { return span.piece->partial; })) {
      throw Undecided(fmt::format("several CTAs write parts of one element of {}; give it a narrower type",
                                  setting_.tensors[tensor_].name));
    }
    for (std::int64_t at = writers.front().begin; at < writers.front().end;) {
      setting_.budget.poll();
      Span before = before_.at(at);
      before.end = std::min(before.end, writers.front().end);
      add_stretch(before, writers);
      at = before.end;
    }
  }

  std::vector<Band> bands;

 private:
  struct Combined {
    Template* made = nullptr;
    std::vector<std::int64_t> anchors;  ///< by input, of the stretch that it was made for
  };

  void note(const Span& span, std::int64_t begin) {
    alignment_.note(&span.cell(begin));
    alignment_.add_turns(*span.source, span.instance);
    for (const auto& [stream, column] : span.source->streams)
      alignment_.add(span.source->store.tensor_index(stream), span.shift(column));
  }

  void add_stretch(const Span& before, std::span<const Span> writers) {
    alignment_.clear();
    alignment_.note(before.end - before.begin);
    if (before.source != nullptr) note(before, before.begin);
    if (before.source == nullptr) alignment_.add_initial(setting_.tensors[tensor_], tensor_, before.begin);
    for (const Span& writer : writers) note(writer, before.begin);

    const std::size_t inputs = setting_.inputs.size();
    Combined& combined = known_[alignment_.key()];
    if (combined.made == nullptr) {
      combined.made =
          templates_.emplace_back(std::make_unique<Template>(setting_.inputs, setting_.plan.code.arithmetic)).get();
      combined.made->launch = setting_.launch;
      combined.made->instances = Instances(inputs + 1);
      for (std::size_t i = 0; i < inputs; ++i) combined.anchors.push_back(alignment_.anchor(i));
      Combiner(setting_, tensor_, *combined.made).combine(before, writers);
    }
    shifts_.resize(inputs + 1);
    for (std::size_t i = 0; i < inputs; ++i)
      shifts_[static_cast<std::size_t>(column_of(i))] = alignment_.anchor(i) - combined.anchors[i];
    const Instance instance = combined.made->instances.append(0, shifts_);
    const Band band = Band::of({before.begin, before.end, combined.made, combined.made->pieces.data(), instance});
    const auto identity = [](const Band& b) { return std::tie(b.piece, b.series, b.origin); };
    if (!bands.empty() && identity(bands.back()) == identity(band)) {
      bands.back().end = band.end;
    } else {
      bands.push_back(band);
    }
  }

  const Setting& setting_;
  std::uint32_t tensor_;
  std::vector<std::unique_ptr<Template>>& templates_;
  Contents::Cursor before_;
  Alignment alignment_;
  absl::flat_hash_map<Alignment::Key, Combined> known_;
  std::vector<std::int64_t> shifts_;
};

}  // namespace

std::vector<Band> commit(const Setting& setting, std::uint32_t tensor, const Writes& writes,
                         std::vector<std::unique_ptr<Template>>& templates) {
  Committer committer(setting, tensor, templates);
  writes.sweep([&](const Band& band) { committer.add_alone(band); },
               [&](std::span<const Span> writers) { committer.add_together(writers); }, setting.budget);
  return std::move(committer.bands);
}

}  // namespace kerneq::exec
