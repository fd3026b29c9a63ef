#include "reduce/instantiation.h"

namespace kerneq::reduce {

term::TermId Instantiation::term(const exec::Template& source, std::optional<exec::Instance> instance,
                                 term::TermId term) {
  const auto origin = [this, &source, instance](term::StreamId stream) {
    return store_.variable(source.store.tensor_index(stream),
                           instance ? source.instances.shift(*instance, source.column(stream)) : 0);
  };
  const auto turns = [&source, instance](term::LoopId loop) { return source.turns(loop, instance); };
  const exec::Instance name = instance.value_or(exec::Instance{~0U, ~0U});
  return copiers_.try_emplace({&source, name.series, name.index}, source.store, store_, origin, turns)
      .first->second.copy(term);
}

exec::Cell Instantiation::cell(std::size_t tensor, const exec::Span& span) {
  if (span.source == nullptr)
    return exec::initial_cell(
        store_, store_.tensors()[tensor], tensor, [](std::size_t of) { return term::StreamId(of); }, span.begin);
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
