#include "run/walk.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/coverage.h"
#include "run/escapes.h"

namespace kerneq::whole {
namespace {

using Kind = Content::Kind;

/// As a counter is that the last CTA resets.
bool is_left_as_it_was(const Tensor& tensor, const exec::Contents& contents) {
  constexpr std::int64_t kMostLookedAt = 1 << 16;
  std::int64_t seen = 0;
  for (const auto& [end, band] : contents.bands()) {
    for (std::int64_t element = band.begin; element < band.end; ++element) {
      const exec::Cell& cell = band.span_at(element).cell(element);
      if (tensor.values.empty() || ++seen > kMostLookedAt || cell.written != term::kTrue ||
          band.source->store.word_value(cell.value) != exec::initial_bits(tensor, element)) {
        return false;
      }
    }
  }
  return true;
}

std::vector<Effect> effects_in(const exec::Program& program, std::size_t count) {
  std::vector<Effect> effects;
  for (std::size_t i = 0; i < count; ++i) {
    const Tensor& tensor = program.inputs()[i];
    // Known values leave no trace where they are read.
    const exec::Contents& contents = program.contents(i);
    const std::uint64_t size = byte_size(tensor.type);
    const WrittenRows rows = written_rows(contents);
    effects.push_back({!is_left_as_it_was(tensor, contents), !tensor.values.empty(), rows.width * size,
                       contents.pristine() ? 0 : contents.bands().rbegin()->first * size,
                       static_cast<std::uint64_t>(rows.count), rows.pitch * size});
  }
  for (const auto& made : program.templates()) {
    for (const auto& [stream, column] : made->streams) {
      const std::size_t tensor = made->store.tensor_index(stream);
      if (tensor < count && program.inputs()[tensor].symbolic()) effects[tensor].is_read = true;
    }
  }
  for (std::size_t i = program.inputs().size(); i < program.tensors().size(); ++i) {
    if (!program.contents(i).pristine())
      throw Undecided(fmt::format("the variable {} starts with addresses and is changed, which is not modelled",
                                  program.tensors()[i].name));
  }
  return effects;
}

}  // namespace

Walk::Walk(const Recording& recording, Checker& checker, Memo& memo)
    : recording_(recording), checker_(checker), memo_(memo), uploads_(recording) {
  const std::vector<Steps> phases = recording.phases();
  for (std::size_t i = 0; i < phases.size() && !shows_fault(); ++i) {
    if (failure_ && checker.budget().spent()) return;
    checker.budget().poll();
    take(phases[i]);
  }
}

bool Walk::can_be_loosened(const Slice& slice) const {
  return std::ranges::any_of(slice.starts, [&](const auto& start) { return uploads_.can_be_loosened(start.second); });
}

Content& Walk::content(std::size_t buffer) {
  const auto [known, is_new] = contents_.try_emplace(buffer);
  if (is_new && !recording_.buffer(buffer).values.empty()) known->second.kind = Kind::initial;
  if (is_new && recording_.captured().uploads.contains(buffer)) {
    known->second = uploads_.content_of(buffer);
    pointees_[buffer] = {uploads_.pointees(buffer).begin(), uploads_.pointees(buffer).end()};
  }
  if (is_new) extents_[buffer] = set_bytes(buffer, known->second);
  return known->second;
}

std::uint64_t Walk::set_bytes(std::size_t buffer, const Content& content) const {
  return content.kind == Kind::unset ? 0 : content.prefix != 0 ? content.prefix : recording_.bytes(buffer);
}

std::vector<Use> Walk::uses_of(Steps steps) {
  std::vector<Use> uses;
  std::set<std::size_t> seen;
  const auto add = [&](std::size_t buffer) {
    if (seen.insert(buffer).second) uses.push_back({buffer, content(buffer)});
  };
  for (const capture::Step& step : recording_.steps(steps)) {
    for (const std::string& bytes : recording_.parameters(step))
      std::ranges::for_each(recording_.pointees_in(bytes), add);
    for (const auto& [symbol, buffer] : recording_.variables(step)) add(buffer);
  }
  // NOLINTNEXTLINE(modernize-loop-convert): it grows.
  for (std::size_t i = 0; i < uses.size(); ++i) std::ranges::for_each(pointees_[uses[i].buffer], add);
  return uses;
}

void Walk::take(Steps steps) {
  Phase phase{steps, uses_of(steps)};
  const capture::Step& first = recording_.steps()[steps.begin];
  phase.is_memset = steps.end == steps.begin + 1 && first.request && first.request->verb == capture::Verb::set;
  if (take_move(phase)) return history_.add(std::move(phase));
  if (std::ranges::any_of(phase.uses, [&](const Use& use) { return lost_.contains(use.buffer); })) {
    lose(phase);
  } else {
    settle(phase);
  }
  history_.add(std::move(phase));
}

bool Walk::take_move(Phase& phase) {
  const std::optional<Move> move = recording_.move_in(phase.steps);
  if (!move) return false;
  const bool is_whole = move->bytes == recording_.bytes(move->target);
  if (recording_.captured().downloads.contains(move->target)) {
    if (move->bytes == recording_.bytes(*move->source)) results_.insert(*move->source);
    if (set_bytes(*move->source, content(*move->source)) < move->bytes) return false;
  } else if (move->source ? !recording_.captured().uploads.contains(*move->source) : !is_whole) {
    return false;
  } else {
    if (move->bytes < extents_[move->target]) return false;
    extents_[move->target] = move->bytes;
    phase.resets = move->target;
    phase.resets_prefix = !is_whole;
    content(move->target) = move->source ? content(*move->source) : Content{Kind::filled, move->byte};
    content(move->target).prefix = is_whole ? 0 : move->bytes;
    pointees_[move->target] = move->source ? pointees_[*move->source] : std::set<std::size_t>();
    lost_.erase(move->target);
  }
  for (Use& use : phase.uses) {
    use.is_changed = use.buffer == move->target;
    use.is_needed = use.buffer == move->source;
  }
  return true;
}

bool Walk::launches_kernel(const Phase& phase) const {
  return std::ranges::any_of(recording_.steps(phase.steps),
                             [&](const auto& step) { return !recording_.target_of(step); });
}

void Walk::settle(Phase& phase) {
  for (std::size_t most = 0;; most = std::max<std::size_t>(2 * most, 1)) {
    const Slice slice = history_.slice_for(phase, {most, true});
    if (settle(phase, slice) || (slice.is_trimmed() && settle(phase, history_.slice_for(phase, {most, false})))) return;
  }
}

bool Walk::settle(Phase& phase, const Slice& slice) {
  const bool is_final = !slice.is_trimmed() && (slice.is_complete || slice.is_exact());
  std::optional<Checked> failed;
  auto effects = effects_of(slice, is_final, failed);
  // What it does not write may be an input, and only with that left open does it show whether it is read.
  std::vector<std::size_t> opened;
  for (std::size_t i = 0; effects && i < effects->size() && launches_kernel(phase); ++i) {
    if ((*effects)[i].extent == 0 && uploads_.take_as_input(slice.starts[i].second)) opened.push_back(i);
  }
  if (!opened.empty()) effects = effects_of(slice, is_final, failed);
  for (const std::size_t i : opened) {
    if (!failed && (!effects || !(*effects)[i].is_read)) uploads_.take_back(slice.starts[i].second);
  }
  if (failed) return fail(phase, slice, std::move(*failed)), true;
  if (effects) apply(phase, slice, *effects);
  return effects.has_value();
}

std::optional<std::vector<Effect>> Walk::effects_of(const Slice& slice, bool is_final, std::optional<Checked>& failed) {
  const std::vector<std::string> forms = uploads_.forms(slice);
  const std::string outline = outline_of(recording_, slice);
  std::vector<Memo::Entry>& entries = memo_.entries[outline];
  for (const Memo::Entry& entry : entries) {
    if (entry.effects ? std::ranges::equal(entry.forms, forms, Uploads::covers) : !is_final && entry.forms == forms)
      return entry.effects;
  }

  const auto effects = std::make_shared<std::vector<Effect>>();
  const auto fill = [&](Excerpt& excerpt) {
    for (const auto& [buffer, tensor] : excerpt.add(Side::candidate, recording_, uploads_, slice))
      excerpt.compare(tensor);
    excerpt.prepared.inspect = [effects, count = forms.size()](const exec::Program& program) {
      *effects = effects_in(program, count);
    };
  };
  Checked checked = checker_.check(fill, can_be_loosened(slice));
  for (std::size_t i = 0; i < effects->size(); ++i) {
    if ((*effects)[i].prefix == recording_.bytes(slice.starts[i].first)) results_.insert(slice.starts[i].first);
  }
  entries.push_back({forms, checked.passes() ? std::optional(*effects) : std::nullopt});
  if (!checked.passes() && (is_final || checker_.budget().spent())) failed = std::move(checked);
  return entries.back().effects;
}

bool Walk::may_store_addresses(const Phase& phase) {
  const auto is_table = [&](const Use& use) { return !pointees_[use.buffer].empty(); };
  return std::ranges::any_of(phase.uses, is_table) ||
         std::ranges::any_of(recording_.steps(phase.steps), [&](const capture::Step& step) {
           if (step.kernel) return false;
           Executable& executable = checker_.executable();
           const auto kernel = executable.linker().link(step, executable.library(step.module));
           const auto [known, is_new] = escapes_.try_emplace(kernel.get());
           if (is_new) known->second = lets_addresses_escape(*kernel);
           return known->second;
         });
}

Content Walk::widest(std::size_t buffer, std::initializer_list<Content> contents) const {
  const unsigned size = byte_size(recording_.buffer(buffer).type);
  const Content most =
      *std::ranges::max_element(contents, {}, [&](const Content& each) { return set_bytes(buffer, each) * each.rows; });
  const std::uint64_t set = set_bytes(buffer, most) / size * size;
  if (set == 0 || set == recording_.bytes(buffer)) return {set == 0 ? Kind::unset : Kind::anything, 0, false};
  return {Kind::anything, 0, false, set, most.pitch % size == 0 ? most.rows : 1, most.pitch};
}

void Walk::apply(Phase& phase, const Slice& slice, std::span<const Effect> effects) {
  const bool is_alone = slice.steps.size() == phase.steps.end - phase.steps.begin;
  std::set<std::size_t> reached;
  if (may_store_addresses(phase)) {
    for (const Use& use : phase.uses) reached.insert(use.buffer);
  }
  for (std::size_t i = 0; i < effects.size(); ++i) {
    const auto& [buffer, start] = slice.starts[i];
    const auto use = std::ranges::find(phase.uses, buffer, &Use::buffer);
    if (use == phase.uses.end()) continue;
    const Effect& effect = effects[i];
    // Behind other launches, what it does cannot be told from what they do, unless it is a copy.
    const bool is_only_read = phase.steps.end == phase.steps.begin + 1 &&
                              recording_.target_of(recording_.steps()[phase.steps.begin]).value_or(buffer) != buffer;
    use->is_changed = !is_only_read && (effect.is_changed || (!is_alone && effect.extent != 0 && use->before != start));
    use->is_needed = !is_alone || effect.is_read || (effect.is_changed && effect.prefix < extents_[buffer]);
    has_abstracted_ |= start.kind == Kind::anything && effect.is_read;
    if (!effect.is_changed && !use->is_changed) continue;
    extents_[buffer] = std::max(extents_[buffer], effect.extent);
    const Content left = widest(buffer, {use->before,
                                         start,
                                         {effect.prefix > 0 ? Kind::anything : Kind::unset, 0, false, effect.prefix,
                                          effect.rows, effect.pitch}});
    if (use->is_changed || set_bytes(buffer, left) * left.rows > set_bytes(buffer, use->before) * use->before.rows)
      content(buffer) = left;
    if (use->is_changed) pointees_[buffer].insert(reached.begin(), reached.end());
  }
  if (launches_kernel(phase) && outlines_.insert(outline_of(recording_, history_.slice_for(phase, {0, false}))).second)
    distinct_.insert(history_.phases().size());
}

void Walk::lose(const Phase& phase) {
  for (const Use& use : phase.uses) {
    lost_.insert(use.buffer);
    extents_[use.buffer] = recording_.bytes(use.buffer);
  }
}

void Walk::fail(Phase& phase, const Slice& slice, Checked failed) {
  lose(phase);
  for (std::size_t i = 0; i < slice.starts.size(); ++i) {
    Tensor& tensor = failed.excerpt.spec.tensors[i];
    const std::size_t buffer = slice.starts[i].first;
    if (tensor.role == Role::out && !is_result(buffer) && !recording_.captured().downloads.contains(buffer))
      tensor.role = Role::scratch;
  }
  if (const auto* fault = std::get_if<Unsafe>(&failed.report.verdict)) {
    const capture::Step& step = recording_.steps()[phase.steps.begin];
    const auto download = recording_.captured().downloads.find(recording_.target_of(step).value_or(0));
    const bool is_touch = download != recording_.captured().downloads.end() && download->second.is_managed;
    if (is_touch || !slice.is_exact()) {
      failed.report.verdict =
          Unknown{fmt::format("{}: {}, and then {}", step.launch.where.str(),
                              is_touch ? "the host may read all of the managed memory that it touches here"
                                       : "integers from the host are too many to keep, so they may be any",
                              fault->message)};
    }
  }
  if (!failure_ || std::holds_alternative<Unsafe>(failed.report.verdict)) failure_ = std::move(failed);
}

}  // namespace kerneq::whole
