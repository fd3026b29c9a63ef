// Writes a term at several levels of detail, and keeps the one that shows most within the width.
//
// A draft stops as soon as it is too long, and never nests deeper than `kMostDepth`, so its cost does not depend on the
// size of the term.
#include <absl/container/node_hash_map.h>
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include "base/elements.h"
#include "base/microscaling.h"
#include "decide/print/addends.h"
#include "decide/print/print.h"
#include "term/ops.h"
#include "term/round.h"
#include "term/table.h"

namespace kerneq::print {
namespace {

using term::Binding;
using term::Op;
using term::TermId;

constexpr int kMostDepth = 16;
constexpr std::size_t kMostItems = 16;

/// "f32" for the usual rounding, and otherwise a name such as "f16_down" or "f32_approx".
std::string rounding_name(term::Stamp stamp) {
  constexpr std::array kDirections{"", "_down", "_up", "_toward_zero"};
  return fmt::format("{}{}{}{}", type_name(stamp.format),
                     term::is_ieee(stamp) ? kDirections.at(static_cast<std::size_t>(stamp.rounding)) : "_approx",
                     stamp.flushes ? "_ftz" : "", stamp.accuracy == term::Accuracy::fusable ? "_unless_fused" : "");
}

std::string constant_text(const term::Store& store, TermId term) {
  if (term.sort() == term::Sort::truth) return term == term::kTrue ? "true" : "false";
  if (const auto bits = store.word_value(term)) {
    const std::int64_t value =
        store.width(term) < 32 ? static_cast<std::int64_t>(*bits) : sign_extend(*bits, store.width(term));
    return value > -65536 && value < 65536 ? std::to_string(value) : fmt::format("{:#x}", *bits);
  }
  const double value = store.literal_value(term).value_or(NAN);
  return store.format(term) == Type::f64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

class Writer {
 public:
  Writer(const term::Store& store, std::size_t width) : store_(store), width_(width) {}

  std::string best(TermId term) {
    std::string kept = "...";
    int most_shown = std::numeric_limits<int>::min();
    for (int depth = 1; depth <= kMostDepth; ++depth) {
      for (const std::size_t items : {kMostItems, std::size_t{3}, std::size_t{2}, std::size_t{1}}) {
        items_ = items;
        text_.clear();
        shown_ = 0;
        write(term, Binding::choice, depth);
        if (!is_full() && shown_ > most_shown) {
          most_shown = shown_;
          kept = text_;
        }
      }
    }
    return kept;
  }

 private:
  [[nodiscard]] bool is_full() const { return text_.size() > width_; }

  /// Skips the changes of width that leave a word's value alone.
  [[nodiscard]] TermId unextended(TermId term) const {
    while (store_.op(term) == Op::sign_extend ||
           (store_.op(term) == Op::concat && store_.word_value(store_.operands(term).front()) == 0U)) {
      term = store_.operands(term).back();
    }
    return term;
  }

  void write(TermId term, Binding context, int depth) {
    if (is_full()) return;
    term = unextended(term);
    const Op op = store_.op(term);
    if (op == Op::variable || op == Op::constant) {
      text_ += op == Op::variable ? element_name(store_.tensor(term), term.offset()) : constant_text(store_, term);
      shown_ += 2;
      return;
    }
    if (depth == 0 || op == Op::loop) {
      text_ += "...";
      --shown_;
      return;
    }
    const Binding binding = term::operator_of(op).binding;
    const bool is_named = term::is_function(op) || term::family_of(op) == term::Family::arithmetic;
    // A function's name says more than an operator between two gaps.
    shown_ += binding == Binding::call && is_named ? 3 : 1;
    if (binding < context) text_ += '(';
    write_operation(term, depth - 1);
    if (binding < context) text_ += ')';
  }

  void write_operation(TermId term, int depth) {
    const Op op = store_.op(term);
    const term::Operands operands = store_.operands(term);
    const std::string_view text = term::operator_of(op).spelling;
    const Binding binding = term::operator_of(op).binding;
    if (is_additive(op)) {
      write_sum(term, depth);
    } else if (op == Op::select) {
      write(operands[0], Binding::logic, depth);
      text_ += " ? ";
      write(operands[1], Binding::logic, depth);
      text_ += " : ";
      write(operands[2], Binding::choice, depth);
    } else if (op == Op::element) {
      const std::int64_t offset = operands[0].offset();
      text_ += store_.tensor(term).name + '[';
      write(operands[1], Binding::sum, depth);
      text_ += offset == 0 ? "]" : fmt::format(" {} {}]", offset < 0 ? '-' : '+', std::abs(offset));
    } else if (op == Op::round) {
      text_ += rounding_name(term::stamp_of_round(store_, term)) + '(';
      write(operands[0], Binding::choice, depth);
      text_ += ')';
    } else if (op == Op::extract) {
      text_ += "bits(";
      write(operands[0], Binding::choice, depth);
      text_ += fmt::format(", {}..{})", store_.first_bit(term), store_.first_bit(term) + store_.width(term) - 1);
    } else if (binding == Binding::call) {
      text_ += op == Op::from_bits && encoded_bits(store_.format(term)) <= 8 ? type_name(store_.format(term)) : text;
      write_arguments(term, depth);
    } else {
      const bool on_bits =
          binding == Binding::bits || (binding == Binding::relation && operands[0].sort() == term::Sort::word);
      const bool chains = binding >= Binding::sum || store_.op(operands[0]) == op;
      const auto tighter = static_cast<Binding>(static_cast<int>(binding) + 1);
      write(operands[0], on_bits ? Binding::sum : chains ? binding : tighter, depth);
      text_ += text;
      write(operands[1], on_bits ? Binding::sum : tighter, depth);
    }
  }

  void write_sum(TermId term, int depth) {
    const auto [entry, added] = lists_.try_emplace(term);
    if (added) entry->second = addends(store_, term, kMostItems);
    const Addends& list = entry->second;
    // A last addend in outline is shorter than the words that say it is left out.
    const std::size_t shown = std::min(items_ + (list.count == items_ + 1 ? 1 : 0), list.first.size());
    for (std::size_t i = 0; i < shown; ++i) {
      if (i == items_) depth = 0;
      auto [left, right, negative] = list.first[i];
      if (store_.literal_value(right) && right != term::kOne) std::swap(left, right);
      const double factor = store_.literal_value(left).value_or(0);
      negative ^= factor < 0;
      text_ += i == 0 ? (negative ? "-" : "") : (negative ? " - " : " + ");
      if (factor == -1 && right != term::kOne) {
        write(right, Binding::product, depth);
        continue;
      }
      const std::size_t start = text_.size();
      write(left, Binding::product, depth);
      if (factor < 0) text_.erase(start, 1);
      if (right == term::kOne) continue;
      text_ += '*';
      write(right, Binding::call, depth);
    }
    write_rest(list, shown, " + ");
  }

  void write_arguments(TermId term, int depth) {
    const auto [entry, added] = lists_.try_emplace(term);
    if (added) entry->second = arguments(term);
    const Addends& list = entry->second;
    const std::size_t shown = std::min(std::max<std::size_t>(items_, 2), list.first.size());
    text_ += '(';
    for (std::size_t i = 0; i < shown; ++i) {
      if (i > 0) text_ += ", ";
      write(list.first[i].left, Binding::choice, depth);
    }
    write_rest(list, shown, ", ");
    text_ += ')';
  }

  void write_rest(const Addends& list, std::size_t shown, std::string_view separator) {
    if (list.counted && list.count == shown) return;
    if (shown > 0) text_ += separator;
    text_ += list.counted ? fmt::format("... ({} more)", list.count - shown) : "...";
  }

  /// The operands of a function. A nest of `max` or of `min` counts as one call.
  [[nodiscard]] Addends arguments(TermId call) const {
    const Op op = store_.op(call);
    const bool nests = op == Op::max || op == Op::min;
    Addends list;
    term::Table<char> seen;
    for (std::vector pending{call}; !pending.empty();) {
      const TermId next = pending.back();
      pending.pop_back();
      if (nests && std::exchange(seen.entry(next), 1) != 0) continue;
      if (next == call || (nests && store_.op(next) == op)) {
        const term::Operands operands = store_.operands(next);
        pending.insert(pending.end(), operands.rbegin(), operands.rend());
      } else if (list.count++ < kMostItems) {
        list.first.push_back({next});
      }
    }
    return list;
  }

  const term::Store& store_;
  std::size_t width_;
  absl::node_hash_map<TermId, Addends> lists_;

  // The present draft.
  std::size_t items_ = 0;
  std::string text_;
  int shown_ = 0;
};

}  // namespace

std::string expression(const term::Store& store, TermId term, std::size_t width) {
  return Writer(store, width).best(term);
}

}  // namespace kerneq::print
