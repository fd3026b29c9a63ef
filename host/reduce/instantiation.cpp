#include "reduce/instantiation.h"

#include "term/rolled.h"

namespace kerneq::reduce {

std::uint64_t expanded_weight(const exec::Span& span) {
  if (span.source == nullptr) return 1;
  std::vector<std::int64_t> turns(span.source->loops.size());
  for (std::size_t loop = 0; loop < turns.size(); ++loop)
    turns[loop] = span.source->turns(term::LoopId(loop), span.instance);
  return term::RolledCone(span.source->store, {&span.cell(span.begin).value, 1}, turns).weight();
}

term::TermId Instantiation::term(const exec::Template& source, std::optional<exec::Instance> instance,
                                 term::TermId term) {
  const auto origin = [this, &source, instance](term::StreamId stream) {
    return store_.variable(source.store.tensor_index(stream),
                           instance ? source.instances.shift(*instance, source.column(stream)) : 0);
  };
  const auto turns = [&source, instance](term::LoopId loop) { return source.turns(loop, instance); };
  const exec::Instance name = instance.value_or(exec::Instance{~0U, ~0U});
  const auto keep = [this, &source, turns](term::LoopId loop) {
    turns_->push_back(turns(loop));
    return store_.add_loop(source.store.depth(loop));
  };
  const std::tuple key(&source, name.series, name.index);
  const auto [copier, is_new] = turns_ != nullptr
                                    ? copiers_.try_emplace(key, source.store, store_, origin, term::Copier::Keep{keep})
                                    : copiers_.try_emplace(key, source.store, store_, origin, turns);
  if (is_new && positions_ && exec::has_positions(source)) {
    copier->second.move_variables([this](term::StreamId /*from*/, term::TermId variable) {
      return store_.tensor_index(variable) == positions_ ? store_.word(64, variable.offset()) : variable;
    });
  }
  copier->second.share(expansions_);
  return copier->second.copy(term);
}

exec::Cell Instantiation::cell(std::size_t tensor, const exec::Span& span) {
  if (span.source == nullptr)
    return exec::initial_cell(store_, store_.tensors()[tensor], tensor, span.begin,
                              [&](std::size_t of) { return store_.variable(of, span.begin); });
  exec::Cell cell = span.cell(span.begin);
  cell.value = term(*span.source, span.instance, cell.value);
  cell.written = term(*span.source, span.instance, cell.written);
  return cell;
}

bool Instantiation::is_full() const {
  constexpr std::size_t kMostWeight = std::size_t{1} << 21U;
  return store_.weight() > kMostWeight;
}

}  // namespace kerneq::reduce
