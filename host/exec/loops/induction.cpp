#include "exec/loops/induction.h"

#include "exec/cta/couple.h"
#include "term/walk.h"

namespace kerneq::exec {
namespace {

using term::Op;
using term::TermId;

/// Of a term whose variables move, such as an element at an index from data, times a scale.
constexpr int kDeepestStepping = 8;
/// Cells that depend on more carried reals than this could not be put into classes.
constexpr std::size_t kMostRecurrences = 12;

/// An integer as a word, if it is not concrete, plus a constant.
std::optional<std::pair<TermId, std::uint64_t>> as_offset(const term::Store& store, const Value& value) {
  if (value.is_concrete()) return std::pair(TermId(), value.bits);
  if (value.tag.kind != Kind::word) return std::nullopt;
  const TermId word = value.term();
  const auto constant = store.op(word) == Op::word_add ? store.word_value(store.right(word)) : std::nullopt;
  return constant ? std::pair(store.left(word), *constant) : std::pair(word, std::uint64_t{0});
}

Value half(const Value& pair, unsigned which) {
  return {(which == 0 ? couple::first(pair) : couple::second(pair)).bits(), Tag::of(Kind::real, pair.tag.format)};
}

std::uint64_t flags_of(Values& values, const Value& real) {
  if (real.tag.kind == Kind::sum) return values.accumulators().flags(Accumulator(real.bits));
  return real.tag.kind == Kind::product ? 0 : real.bits & TermId::kFlags;
}

Value in_format(const Value& real, Type format) { return {real.bits, Tag::of(real.tag.kind, format)}; }

}  // namespace

std::optional<std::int64_t> gain(Values& values, const Value& from, const Value& to, unsigned width) {
  const auto a = as_offset(values.store(), from);
  const auto b = a ? as_offset(values.store(), to) : std::nullopt;
  if (!a || !b || a->first != b->first || from.tag.allocation != to.tag.allocation) return std::nullopt;
  Drifts& drifts = values.drifts();
  if (from.tag.drift != to.tag.drift &&
      drifts.without_ended_turns(from.tag.drift) != drifts.without_ended_turns(to.tag.drift))
    return std::nullopt;
  if (width == 1 && a != b) return std::nullopt;
  return sign_extend((b->second - a->second) & low_mask(width), width);
}

Induction::Induction(Values& values, Origins& origins, const Rules& rules)
    : values_(values),
      store_(values.store()),
      origins_(origins),
      turn_(rules.turn),
      loop_(rules.loop),
      carries_(rules.carries),
      lost_(rules.lost),
      first_node_(rules.first_node) {}

bool Induction::guess(const Snapshot& before, Snapshot& now, std::span<const std::int64_t> gains) {
  gains_.assign(gains.begin(), gains.end());
  bool keeps_registers = true;
  const std::vector<const Value*> earlier = now.in(before);
  for (std::size_t place = 0; place < now.values.size(); ++place) {
    Value& value = now.values[place];
    if (const std::int64_t gained = now.is_register(place) ? gains[now.slot(place)] : 0; gained != 0) {
      value.tag.drift = values_.drifts().combine(value.tag.drift, gained, turn_);
    } else if (earlier[place] == nullptr || *earlier[place] != value) {
      const auto guessed = loop_ ? guess(earlier[place], value, now.width(place)) : std::nullopt;
      keeps_registers &= guessed || !now.is_register(place);
      value = guessed ? *guessed : values_.mark(now.width(place), lost_);
    }
  }
  guessed_ = now;
  return keeps_registers;
}

std::optional<Value> Induction::guess(const Value* before, const Value& now, unsigned width) {
  if (now.is_float()) return guess_real(before, now);
  if (now.tag.kind == Kind::pair) {
    std::array<std::optional<Value>, 2> halves;
    for (const unsigned which : {0U, 1U}) {
      const bool has_before = before != nullptr && before->tag == now.tag;
      const Value earlier = has_before ? half(*before, which) : Value{};
      halves.at(which) = guess_real(has_before ? &earlier : nullptr, half(now, which));
    }
    const auto& [low, high] = halves;
    if (!low || !high) return std::nullopt;
    // Inside a word, a carried real would not be found again.
    const Value both = values_.concat(*high, width / 2, *low, width / 2);
    const bool is_hidden = both.tag.kind != Kind::pair && (carried_in(*low) != nullptr || carried_in(*high) != nullptr);
    return is_hidden ? std::nullopt : std::optional(both);
  }
  if (before == nullptr || before->tag != now.tag || !now.is_term()) return std::nullopt;
  const auto term = stepping(before->term(), now.term(), kDeepestStepping);
  return term ? std::optional(Value{term->bits(), now.tag}) : std::nullopt;
}

std::optional<Value> Induction::guess_real(const Value* before, const Value& now) {
  const std::uint64_t flags = flags_of(values_, now);
  if (now.tag.kind == Kind::rounded || (flags & ~TermId::kPartial) != 0) return std::nullopt;
  const Tag tag = Tag::of(Kind::real, now.tag.format);
  const bool are_terms = before != nullptr && before->tag.kind == Kind::real && now.tag.kind == Kind::real;
  if (const auto term = are_terms ? stepping(before->term(), now.term(), kDeepestStepping) : std::nullopt)
    return Value{term->bits(), tag};

  if (!carries_) return std::nullopt;
  // Places that have been alike twice, such as the strands that hold one row's maximum, are taken to stay alike.
  const auto name = [&](const Value& real) {
    return real.tag.kind == Kind::sum ? values_.accumulators().peek(Accumulator(real.bits)).bits() : real.bits;
  };
  const auto [known, is_new] = reals_.try_emplace({before != nullptr ? name(*before) : 0, name(now), now.tag.kind});
  if (is_new) {
    known->second = store_.carried(loop_.value(), carried_.size(), flags != 0);
    carried_.push_back({known->second, now});
  }
  return Value{known->second.bits(), tag};
}

std::optional<TermId> Induction::stepping(TermId before, TermId now, int depth) {
  if (before == now) return now;
  if (now.is_variable()) {
    const auto drift =
        before.is_variable() && before.stream() == now.stream() ? origins_.drift_of(now.stream()) : std::nullopt;
    if (!drift) return std::nullopt;
    const std::int64_t bytes = (now.offset() - before.offset()) * byte_size(store_.tensor(now).type);
    const Drift stepped = values_.drifts().combine(*drift, bytes, turn_);
    return store_.variable(origins_.stream(store_.tensor_index(now), stepped), now.offset());
  }
  term::Operands operands = store_.operands(now);
  if (depth == 0 || before.is_variable() || operands.empty() || store_.op(now) == Op::loop ||
      store_.signature(before) != store_.signature(now))
    return std::nullopt;
  const term::Operands earlier = store_.operands(before);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto operand = stepping(earlier[i], operands[i], depth - 1);
    if (!operand) return std::nullopt;
    operands[i] = *operand;
  }
  return store_.remake(store_, now, operands);
}

std::int64_t Induction::step_of(TermId term) const {
  for (const term::Step& step : term.is_variable() ? store_.steps(term.stream()) : std::span<const term::Step>()) {
    if (step.loop == loop_) return step.elements;
  }
  return 0;
}

TermId Induction::advanced(TermId guessed, const TurnCount* count) {
  if (guessed.is_variable()) {
    const std::int64_t step = step_of(guessed);
    if (step == 0 || count == nullptr) return guessed.advanced(step);
    const Drift drift = values_.drifts().substituted(origins_.drift_of(guessed.stream()).value(), turn_, count->drift);
    return store_.variable(origins_.stream(store_.tensor_index(guessed), drift), guessed.offset() + step * count->here);
  }
  term::Operands operands = store_.operands(guessed);
  if (!loop_ || guessed.index() < first_node_ || operands.empty() || store_.op(guessed) == Op::loop) return guessed;
  Images& images = images_.at(count != nullptr ? 1 : 0);
  if (const auto known = images.find(guessed); known != images.end()) return known->second;
  for (TermId& operand : operands) operand = advanced(operand, count);
  return images[guessed] = store_.remake(store_, guessed, operands);
}

Induction::Carried* Induction::carried_in(const Value& guessed) {
  if (guessed.tag.kind != Kind::real || store_.op(guessed.term()) != Op::carried) return nullptr;
  const bool is_own = term::loop_of(store_, guessed.term()) == loop_;
  return is_own ? &carried_[static_cast<std::uint32_t>(store_.payload(guessed.term()))] : nullptr;
}

bool Induction::follows(const Value& guessed, const Value& now, unsigned width) {
  if (guessed.tag.kind == Kind::pair) {
    return std::ranges::all_of(std::array{0U, 1U}, [&](unsigned which) {
      return follows(half(guessed, which), values_.extract(now, width, which * width / 2, width / 2), width / 2);
    });
  }
  if (Carried* carried = carried_in(guessed)) {
    if (!now.is_float() || now.tag.kind == Kind::rounded || now.tag.format != guessed.tag.format) return false;
    // The turn was simplified on what the flags of the guess rule out.
    if ((flags_of(values_, now) & ~guessed.bits) != 0) return false;
    if (!carried->next) carried->next = now;
    const Value& next = *carried->next;
    if (in_format(next, now.tag.format) == now) return true;
    const auto term_of = [&](const Value& real) {
      return real.tag.kind == Kind::sum ? values_.accumulators().peek(Accumulator(real.bits))
                                        : values_.real(real, real.tag.format);
    };
    return term_of(next) == term_of(now);
  }
  if (const auto gained = gain(values_, guessed, now, width); gained && guessed.is_concrete()) return *gained == 0;
  if (!guessed.is_term()) return now == guessed;
  return now == Value{advanced(guessed.term(), nullptr).bits(), guessed.tag};
}

const Induction::Uses& Induction::uses(TermId term) {
  static const Uses kNone;
  const auto is_outside = [&](TermId node) { return node.is_variable() || node.index() < first_node_; };
  const auto own = [&](TermId node) -> std::optional<Uses>& { return uses_[node.index() - first_node_]; };
  uses_.resize(store_.size() - first_node_);
  term::walk(
      store_, term, [&](TermId node) { return is_outside(node) || own(node).has_value(); },
      [&](TermId node) {
        Uses found;
        if (store_.op(node) == Op::carried && term::loop_of(store_, node) == loop_)
          found.push_back(static_cast<std::uint32_t>(store_.payload(node)));
        term::for_each_node_operand(store_, node, [&](TermId operand) {
          for (const std::uint32_t slot : is_outside(operand) ? kNone : *own(operand)) {
            if (found.size() <= kMostRecurrences && std::ranges::count(found, slot) == 0) found.push_back(slot);
          }
        });
        own(node) = std::move(found);
      });
  return is_outside(term) ? kNone : *own(term);
}

/// A sum to which each turn adds the next stretch of one dot product.
std::optional<Value> Induction::as_one_run(const Carried& carried, const TurnCount& count) {
  const Value& next = carried.next.value();
  if (count.drift != Drift::none || next.tag.kind != Kind::sum) return std::nullopt;
  std::optional<term::Run> run = values_.accumulators().added_to(carried.term, Accumulator(next.bits));
  if (!run || count.here > Accumulators::kLongestRun / 2 / run->count) return std::nullopt;
  const TurnCount none{0};
  for (const auto& [first, step] : {std::pair{&run->left, &run->left_step}, {&run->right, &run->right_step}}) {
    const std::int64_t per_turn = step_of(*first);
    if (run->count == 1) *step = static_cast<std::int32_t>(per_turn);
    if ((!first->is_variable() && *first != term::kOne) || std::int64_t{*step} * run->count != per_turn)
      return std::nullopt;
    *first = advanced(*first, &none);
  }
  run->count *= count.here;

  Value sum = carried.initial;
  for (term::Run rest = *run; rest.count > 0;
       rest = {rest.left_at(1), rest.right_at(1), rest.left_step, rest.right_step, rest.count - 1}) {
    const auto whole =
        sum.tag.kind == Kind::sum ? values_.accumulators().prolong(Accumulator(sum.bits), rest) : std::nullopt;
    if (whole) return Value{static_cast<std::uint64_t>(*whole), sum.tag};
    sum = values_.accumulate(sum.tag.format, sum, rest.left, rest.right);
  }
  return sum;
}

std::optional<TermId> Induction::as_loop(const Carried& carried) {
  const auto real = [&](const Value& value) { return values_.real(value, value.tag.format); };
  std::vector<term::Recurrence> recurrences;
  const auto add = [&](const Carried& one) {
    if (std::ranges::count(recurrences, one.term, &term::Recurrence::carried) == 0)
      recurrences.push_back({one.term, real(one.initial), real(one.next.value())});
  };
  add(carried);
  for (std::size_t i = 0; i < recurrences.size(); ++i) {
    for (const std::uint32_t slot : uses(recurrences[i].next)) add(carried_[slot]);
    if (recurrences.size() > kMostRecurrences) return std::nullopt;
  }
  return term::after_loop(store_, recurrences);
}

std::vector<TermId> Induction::loops() {
  std::vector<TermId> all;
  for (const Carried& carried : carried_) {
    if (const std::optional<TermId> loop = carried.next ? as_loop(carried) : std::nullopt) all.push_back(*loop);
  }
  return all;
}

std::optional<Value> Induction::last(Carried& carried, const TurnCount& count) {
  if (!carried.last) carried.last = as_one_run(carried, count);
  if (const auto loop = carried.last ? std::nullopt : as_loop(carried))
    carried.last = Value{loop->bits(), Tag::of(Kind::real, Type::f32)};
  return carried.last;
}

std::optional<Value> Induction::last(const Value& guessed, unsigned width, const TurnCount& count) {
  if (guessed.tag.kind == Kind::pair) {
    const auto low = last(half(guessed, 0), width / 2, count);
    const auto high = last(half(guessed, 1), width / 2, count);
    if (!low || !high) return std::nullopt;
    return values_.concat(values_.settled(*high), width / 2, values_.settled(*low), width / 2);
  }
  if (Carried* carried = carried_in(guessed)) {
    const auto value = last(*carried, count);
    return value ? std::optional(in_format(*value, guessed.tag.format)) : std::nullopt;
  }
  return guessed.is_term() ? Value{advanced(guessed.term(), &count).bits(), guessed.tag} : guessed;
}

bool Induction::conclude(Snapshot& now, const TurnCount& count) {
  const Snapshot& guessed = guessed_.value();
  if (!now.is_like(guessed)) return false;
  const auto gain_at = [&](std::size_t place) { return now.is_register(place) ? gains_[now.slot(place)] : 0; };
  for (std::size_t place = 0; place < now.values.size(); ++place) {
    const Value& before = guessed.values[place];
    const bool is_right =
        gain_at(place) != 0
            ? gain(values_, before, now.values[place], now.width(place)) == gain_at(place)
            : before == values_.mark(now.width(place), lost_) || follows(before, now.values[place], now.width(place));
    if (!is_right) return false;
  }

  for (std::size_t place = 0; place < now.values.size(); ++place) {
    const Value& before = guessed.values[place];
    const unsigned width = now.width(place);
    Value& value = now.values[place];
    if (gain_at(place) != 0) {
      const Value gained{static_cast<std::uint64_t>(gain_at(place)) * count.here & low_mask(width)};
      value = values_.word_operation(Op::word_add, before.with(Drift::none), gained, width);
      value.tag.allocation = before.tag.allocation;
      value.tag.drift = values_.drifts().substituted(before.tag.drift, turn_, count.drift);
      continue;
    }
    const auto found = last(before, width, count);
    if (!found && now.is_register(place)) return false;
    value = !found ? values_.mark(width, lost_) : now.is_register(place) ? *found : values_.settled(*found);
  }
  return true;
}

}  // namespace kerneq::exec
