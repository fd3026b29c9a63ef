#include "exec/grid/writers.h"

#include <algorithm>

#include "exec/grid/positions.h"
#include "term/loops.h"
#include "term/rebuild.h"

namespace kerneq::exec {
namespace {

using term::TermId;

bool continues(WriterList series, const Writer& next) {
  const Writer& first = *series.front();
  if (next.scatter != first.scatter || next.base != first.base || next.skipped != first.skipped ||
      next.columns.begin != first.columns.begin)
    return false;
  const Writer& second = series.size() > 1 ? *series[1] : next;
  const auto rises_evenly = [&](const auto& stream) {
    const std::int64_t start = first.shift(stream.second);
    // A position in a loop could not become a number.
    const term::Store& store = first.source->store;
    if (store.tensor_index(stream.first) == positions_in(store.tensors())) return next.shift(stream.second) == start;
    return next.shift(stream.second) - start == std::ssize(series) * (second.shift(stream.second) - start);
  };
  const auto is_same = [&](const Template::Turns& turns) {
    return next.shift(turns.column) == first.shift(turns.column);
  };
  return std::ranges::all_of(first.source->streams, rises_evenly) && std::ranges::all_of(first.source->loops, is_same);
}

/// Takes every `period`th writer together.
std::vector<std::vector<const Writer*>> in_series(WriterList writers, std::size_t period) {
  std::vector<std::vector<const Writer*>> all;
  for (std::size_t first = 0; first < period; ++first) {
    for (std::size_t i = first; i < writers.size(); i += period) {
      if (all.empty() || !continues(all.back(), *writers[i])) all.emplace_back();
      all.back().push_back(writers[i]);
    }
  }
  return all;
}

/// The last of the first few CTAs, which are at least two, and have `most` writers between them.
std::uint64_t last_racer(WriterList writers, std::size_t most) {
  std::vector<std::uint64_t> ctas;
  for (const Writer* writer : writers) ctas.push_back(writer->cta());
  std::ranges::sort(ctas);
  const auto second = std::ranges::upper_bound(ctas, ctas.front()) - ctas.begin();
  return ctas[std::min(std::max<std::size_t>(most, second), ctas.size() - 1)];
}

}  // namespace

/// One cell, as writer after writer is applied to it.
class Writers::Fold {
 public:
  Fold(Composer& composer, std::int64_t element, const Scatter& model)
      : composer_(composer),
        store_(composer.made.store),
        values_(composer.values),
        update_(model.update),
        width_(bit_size(composer.type)),
        element_(element),
        column_(element % model.stride),
        row_(element / model.stride),
        before_(composer.before(element)),
        state_{before_.written, values_.of_element(before_.value, composer.type)} {}

  void apply(const Writer& writer) {
    const Effect effect = effect_of(writer, composer_.copier(*writer.source, writer.instance), state_);
    if (before_.written != term::kTrue) any_ = store_.either(any_, effect.written);
    state_ = after(state_, effect);
    actor_ = effect.actor;
  }

  /// Returns false, having done nothing, if a loop cannot carry the cell.
  bool apply(WriterList series, Loops& loops) {
    const Writer& first = *series.front();
    const Type type = composer_.type;
    constexpr std::uint64_t kUncarried = TermId::kMarked | TermId::kNonFinite;
    if (!is_float(type) || before_.written != term::kTrue || update_.is_extremum()) return false;
    const TermId initial = values_.real(state_.value, type);
    if (initial.has(kUncarried) || (update_.commutes() && update_.type != type)) return false;
    for (std::size_t i = 0; i < first.source->loops.size(); ++i) {
      if (first.source->store.depth(term::LoopId(i)) == term::kDeepestLoop) return false;
    }
    Loop& loop = loop_for(series, loops);
    const Cell& own = first.cell(column_);
    const TermId all(initial.bits() | own.value.bits() | own.written.bits() | first.scatter->index.bits());
    const TermId carried = store_.carried(loop.id, loop.slots++, all.has(TermId::kPartial));
    const State turn{term::kTrue, values_.of_real(carried, type)};
    const Effect effect = effect_of(first, loop.copier, turn);
    const term::Recurrence recurrence{carried, initial, values_.real(after(turn, effect).value, type)};
    if (recurrence.next.has(kUncarried)) return false;
    if (recurrence.next != carried) state_.value = values_.of_real(term::after_loop(store_, {&recurrence, 1}), type);
    actor_ = effect.actor;
    return true;
  }

  void race(std::vector<const Writer*> racers) {
    std::ranges::sort(racers, {}, [&](const Writer* writer) { return place_in_order(*writer); });
    has_updates_ =
        std::ranges::any_of(racers, [&](const Writer* x) { return x->cell(column_).value.has(TermId::kMarked); });
    const Effect effect = effect_of(racers, 0, state_);
    state_ = after(state_, effect);
    actor_ = effect.actor;
  }

  [[nodiscard]] Cell finish() {
    if (update_.commutes())
      state_.value = unset_where(store_.both(store_.negation(before_.written), any_), actor_, state_.value);
    return {values_.element(state_.value, composer_.type), state_.written, actor_.site, actor_.launch};
  }

  /// Ordered by these in turn: the CTAs are unordered, their epochs ordered, threads unordered, and their stores
  /// ordered.
  [[nodiscard]] std::array<std::uint64_t, 4> place_in_order(const Writer& writer) const {
    const StoreTime& time = writer.scatter->times[writer.index(column_)];
    return {writer.cta(), time.epoch, writer.cell(column_).site.thread, time.sequence};
  }

 private:
  struct State {
    TermId written;
    Value value;
  };
  /// Of one or more writers, on the state that they start from.
  struct Effect : State {
    Actor actor;
    TermId reads = term::kFalse;    ///< whether the value depends on what the cell held
    TermId changes = term::kFalse;  ///< whether a reader could see another value, now or on the way
  };

  Loop& loop_for(WriterList series, Loops& loops) {
    const Writer& first = *series.front();
    const Writer& second = *series[1];
    if (const auto known = loops.find({&first, series.size()}); known != loops.end()) return known->second;
    const term::LoopId id = composer_.made.add_loop(0, {std::ssize(series)});
    const Template& source = *first.source;
    const auto origin = [&composer = composer_, &source, &first, &second, id](term::StreamId from) {
      const std::int64_t start = first.shift(source.column(from));
      const std::int64_t step = second.shift(source.column(from)) - start;
      const term::StreamId stream = composer.stream(source.store.tensor_index(from));
      return composer.made.store.variable(step != 0 ? composer.made.store.stepped(stream, {id, step}) : stream, start);
    };
    const auto keep = [&made = composer_.made, &source, &first](term::LoopId inner) {
      return made.add_loop(source.store.depth(inner) + 1, {source.turns(inner, first.instance)});
    };
    return loops
        .try_emplace({&first, series.size()}, Loop{id, {source.store, store_, origin, term::Copier::Keep{keep}}})
        .first->second;
  }

  Value unset_where(TermId condition, const Actor& actor, const Value& value) {
    return composer_.marked(
        condition, {.category = FaultCategory::uninitialized, .first = actor, .place = composer_.place(element_)},
        value);
  }

  Effect effect_of(const Writer& writer, term::Copier& copier, const State& old) {
    composer_.setting.budget.poll();
    const Cell& own = writer.cell(column_);
    const Type type = composer_.type;
    const TermId row = store_.variable(composer_.stream(store_.tensors().size()), row_ - writer.base);
    const TermId is_here = store_.make(term::Op::word_equal, copier.copy(writer.scatter->index), row);
    Effect effect{{store_.both(is_here, copier.copy(own.written))}, {composer_.setting.launch, writer.cta(), own.site}};
    TermId value = copier.copy(own.value);
    if (value.has(TermId::kMarked) && !update_.commutes()) {
      const auto is_old = [](std::uint64_t cause) { return cause == Faults::placeholder(0); };
      effect.reads = store_.both(effect.written, term::Marks(store_, is_old).reached(value));
      const TermId mark = placeholder(store_, type, 0);
      const Value held = unset_where(store_.negation(old.written), effect.actor, old.value);
      const TermId found = is_float(type) ? values_.real(held, type) : values_.word(held, width_);
      value = term::rebuilt(
          store_, value, [](TermId node) { return node.has(TermId::kMarked); },
          [&](TermId node) { return node == mark ? found : node; });
    }
    effect.value = values_.of_element(value, held_as(update_, type));
    if (has_updates_) effect.changes = store_.both(effect.written, values_.may_differ(effect.value, old.value, width_));
    return effect;
  }

  State after(const State& old, const State& effect) {
    const TermId written = store_.either(old.written, effect.written);
    if (!update_.commutes()) return {written, values_.select(effect.written, effect.value, old.value, width_)};
    const Value operand = values_.select(effect.written, effect.value, identity(update_, width_), width_);
    return {written, values_.combine(update_, old.value, operand, width_)};
  }

  /// Of stores that agree in the first `level` parts of `place_in_order`.
  Effect effect_of(WriterList stores, std::size_t level, const State& old) {
    if (stores.size() == 1)
      return effect_of(*stores[0], composer_.copier(*stores[0]->source, stores[0]->instance), old);
    const bool is_ordered = level % 2 == 1;
    std::optional<Effect> total;
    while (!stores.empty()) {
      const auto differs = [&](const Writer* x) {
        return place_in_order(*x).at(level) != place_in_order(*stores[0]).at(level);
      };
      const WriterList group(stores.begin(), std::ranges::find_if(stores, differs));
      stores = stores.subspan(group.size());
      const Effect next = effect_of(group, level + 1, total && is_ordered && has_updates_ ? after(old, *total) : old);
      total = !total ? next : is_ordered ? in_sequence(*total, next) : side_by_side(*total, next);
    }
    return total.value();
  }

  Effect in_sequence(const Effect& a, const Effect& b) {
    return {after(a, b), b.actor, store_.select(b.written, b.reads, a.reads), store_.either(a.changes, b.changes)};
  }

  Effect side_by_side(const Effect& a, const Effect& b) {
    TermId clash = store_.both(store_.both(a.written, b.written), values_.may_differ(a.value, b.value, width_));
    clash = store_.either(clash, store_.both(a.reads, b.changes));
    clash = store_.either(clash, store_.both(b.reads, a.changes));
    Effect both{after(a, b), b.actor, store_.either(a.reads, b.reads), store_.either(a.changes, b.changes)};
    both.value =
        composer_.marked(clash, {FaultCategory::race, b.actor, a.actor, composer_.place(element_)}, both.value);
    return both;
  }

  Composer& composer_;
  term::Store& store_;
  Values& values_;
  Update update_;
  unsigned width_;
  std::int64_t element_;
  std::int64_t column_;
  std::int64_t row_;
  Cell before_;
  State state_;
  Actor actor_;
  TermId any_ = term::kFalse;  ///< whether a writer comes, if the cell may have held nothing
  bool has_updates_ = false;   ///< whether a racer reads the cell
};

Writers::Writers(Interval columns, WriterList writers, const Rules& rules)
    : columns(columns), shortest_loop_(rules.shortest_loop) {
  const bool may_race = !writers.front()->scatter->update.commutes() && !stores_one_constant(writers);
  const std::uint64_t last = may_race ? last_racer(writers, rules.most_conflicts) : 0;
  std::vector<const Writer*> others;
  for (const Writer* writer : writers) (may_race && writer->cta() <= last ? racers_ : others).push_back(writer);
  series_ = in_series(others, 1);
  // An input such as `weights[row / 2]` rises evenly only for every second writer.
  constexpr std::size_t kLongestPeriod = 16;
  for (std::size_t period = 2; period <= kLongestPeriod && shortest_loop_ != 0 && series_.size() > kLongestPeriod &&
                               series_.size() * kLongestPeriod > others.size();
       ++period) {
    if (auto fewer = in_series(others, period); 2 * fewer.size() < series_.size()) series_ = std::move(fewer);
  }
  is_partial_ = may_race && !series_.empty();
}

bool Writers::stores_one_constant(WriterList writers) const {
  const auto identity = [](const Writer& writer, std::int64_t column) {
    const TermId value = writer.cell(column).value;
    const term::Store& store = writer.source->store;
    return store.op(value) == term::Op::constant
               ? std::optional(std::pair(store.signature(value), store.payload(value)))
               : std::nullopt;
  };
  for (std::int64_t column = columns.begin; column < columns.end; ++column) {
    const auto model = identity(*writers.front(), column);
    if (!model || !std::ranges::all_of(writers, [&](const Writer* x) { return identity(*x, column) == model; }))
      return false;
  }
  return true;
}

void Writers::describe(Alignment& alignment, std::int64_t first_column) const {
  const auto add = [&](const Writer& writer) {
    alignment.note(&writer.cell(columns.begin));
    alignment.add(writer.source->store.tensors().size(), -writer.base);
    add_instance(alignment, *writer.source, writer.instance);
  };
  for (const std::int64_t fact :
       {columns.begin - first_column, columns.end - first_column, std::ssize(series_), std::ssize(racers_)})
    alignment.note(fact);
  for (const Series& series : series_) {
    alignment.note(std::ssize(series));
    add(*series.front());
    if (series.size() > 1) add(*series[1]);
  }
  for (const Writer* racer : racers_) {
    alignment.note(static_cast<std::int64_t>(racer->cta() - racers_.front()->cta()));
    add(*racer);
  }
}

std::size_t Writers::weight(bool may_loop) const {
  constexpr std::size_t kForARace = 16;
  std::size_t total = racers_.size() > 1 ? kForARace * racers_.size() : 1;
  for (const Series& series : series_) total += may_loop && loops(series) ? 1 : series.size();
  return total;
}

Cell Writers::compose(Composer& composer, Loops& known, std::int64_t element) const {
  Fold fold(composer, element, *(racers_.empty() ? series_.front() : racers_).front()->scatter);
  std::vector<const Series*> in_order;
  for (const Series& series : series_) in_order.push_back(&series);
  // Each thread's stores keep their order, so that this is what one schedule leaves.
  if (is_partial_)
    std::ranges::stable_sort(in_order, {},
                             [&](const Series* series) { return fold.place_in_order(*series->front())[3]; });
  for (const Series* series : in_order) {
    if (loops(*series) && fold.apply(*series, known)) continue;
    for (const Writer* writer : *series) fold.apply(*writer);
  }
  if (!racers_.empty()) fold.race(racers_);
  return fold.finish();
}

}  // namespace kerneq::exec
