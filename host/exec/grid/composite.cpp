#include "exec/grid/composite.h"

namespace kerneq::exec {
namespace {

using term::TermId;

/// A composite template has a column for each input.
Column column_of(std::size_t input) { return Column(input + 1); }

Cell copied(term::Copier& copier, Cell cell) {
  cell.value = copier.copy(cell.value);
  cell.written = copier.copy(cell.written);
  return cell;
}

}  // namespace

Composer::Composer(const Setting& setting, std::uint32_t tensor, const Span& before, bool is_apart, Template& made)
    : setting(setting), tensor(tensor), type(setting.tensors[tensor].type), made(made), before_(before) {
  if (!is_apart) return;
  const Template& source = *before.source;
  absl::flat_hash_map<term::StreamId, TermId> origins;
  for (const auto& [stream, column] : source.streams) {
    const Column own = column_of(setting.inputs.size() + 1 + static_cast<std::size_t>(column));
    origins[stream] =
        made.store.variable(made.add_stream(source.store.tensor_index(stream), own), before.shift(column));
  }
  apart_.emplace(new_copier(source, before.instance, [origins](term::StreamId from) { return origins.at(from); }));
}

term::Copier Composer::new_copier(const Template& source, Instance instance, term::Copier::Origin origin) {
  const auto keep = [this, &source, instance](term::LoopId loop) {
    return made.add_loop(source.store.depth(loop), {source.turns(loop, instance)});
  };
  return {source.store, made.store, std::move(origin), term::Copier::Keep{keep}};
}

term::StreamId Composer::stream(std::size_t input) {
  const auto [known, is_new] = streams_.try_emplace(input);
  if (is_new) known->second = made.add_stream(std::min(input, setting.inputs.size() - 1), column_of(input));
  return known->second;
}

term::Copier& Composer::copier(const Template& source, Instance instance) {
  const auto origin = [this, &source, instance](term::StreamId from) {
    return made.store.variable(stream(source.store.tensor_index(from)),
                               source.instances.shift(instance, source.column(from)));
  };
  const std::tuple key(&source, instance.series, instance.index);
  if (const auto known = copiers_.find(key); known != copiers_.end()) return known->second;
  return copiers_.try_emplace(key, new_copier(source, instance, origin)).first->second;
}

Cell Composer::copy(const Span& span, std::int64_t element) {
  return copied(copier(*span.source, span.instance), span.cell(element));
}

Cell Composer::before(std::int64_t element) {
  if (apart_) return copied(*apart_, before_.cell(element));
  if (before_.source != nullptr) return copy(before_, element);
  return initial_cell(made.store, setting.tensors[tensor], tensor, element,
                      [&](std::size_t input) { return made.store.variable(stream(input), element); });
}

Value Composer::marked(term::TermId condition, Fault cause, const Value& value) {
  if (condition == term::kFalse) return value;
  return values.select(condition, values.mark(bit_size(type), setting.faults.add(std::move(cause))), value,
                       bit_size(type));
}

void add_instance(Alignment& alignment, const Template& source, Instance instance) {
  alignment.add_turns(source, instance);
  for (const auto& [stream, column] : source.streams)
    alignment.add(source.store.tensor_index(stream), source.instances.shift(instance, column));
}

std::int64_t Stretches::open(std::int64_t begin, std::int64_t end, bool may_be_apart) {
  setting_.budget.poll();
  before_ = contents_.at(begin);
  before_.end = std::min(before_.end, end);
  // Columns would pile up from launch to launch.
  is_apart_ = may_be_apart && before_.source != nullptr && !before_.source->is_composite;
  alignment.clear();
  alignment.note(before_.end - begin);
  if (before_.source == nullptr) {
    alignment.add_initial(setting_.tensors[tensor_], tensor_, begin);
  } else {
    // The cells of a fill are all alike, though it has several.
    const Cell& first = before_.cell(begin);
    const bool is_one = before_.end - begin == 1;
    alignment.note(is_one ? static_cast<const void*>(before_.source) : &first);
    for (const TermId term : {first.value, first.written}) alignment.note(static_cast<std::int64_t>(term.bits()));
    is_apart_ ? alignment.add_turns(*before_.source, before_.instance)
              : add_instance(alignment, *before_.source, before_.instance);
  }
  return before_.end;
}

void Stretches::close(absl::FunctionRef<Cell(Composer&, std::int64_t)> compose) {
  shifts_.assign(1, 0);
  for (std::size_t input = 0; input <= setting_.inputs.size(); ++input) shifts_.push_back(alignment.anchor(input));
  for (std::size_t i = 0; is_apart_ && i < before_.source->instances.columns(); ++i)
    shifts_.push_back(before_.shift(Column(i)));
  Known& known = known_[alignment.key()];
  if (known.made == nullptr) {
    Template& made =
        *templates_.emplace_back(std::make_unique<Template>(setting_.inputs, setting_.plan.code.arithmetic));
    known.made = &made;
    made.launch = setting_.launch;
    made.is_composite = true;
    made.instances = Instances(shifts_.size());
    known.anchors = shifts_;
    Composer composer(setting_, tensor_, before_, is_apart_, made);
    for (std::int64_t element = before_.begin; element < before_.end; ++element)
      made.cells.push_back(compose(composer, element));
    made.pieces.push_back({{tensor_, Column::fixed, before_.begin, before_.end - before_.begin}});
    made.finish();
  }
  std::ranges::transform(shifts_, known.anchors, shifts_.begin(), std::minus());
  const Instance instance = known.made->instances.append(0, shifts_);
  const Band band = Band::of({before_.begin, before_.end, known.made, known.made->pieces.data(), instance});
  const auto identity = [](const Band& b) { return std::tie(b.piece, b.series, b.origin); };
  if (!bands.empty() && identity(bands.back()) == identity(band)) {
    bands.back().end = band.end;
  } else {
    bands.push_back(band);
  }
}

}  // namespace kerneq::exec
