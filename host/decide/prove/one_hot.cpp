#include "decide/prove/one_hot.h"

#include <algorithm>
#include <map>
#include <vector>

#include "term/cases.h"
#include "term/linear.h"

namespace kerneq::prove {
namespace {

using term::Op;
using term::TermId;

/// A term as a function of one word: a value for each of some keys, and one for all the rest.
class Table {
 public:
  explicit Table(term::Store& store) : store_(store) {}

  /// Takes selects and sums apart. With no key twice, at most one part of a sum is not 0.
  bool read(TermId root) {
    bool is_chain = true;
    parts.push_back(root);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const TermId part = parts[i];
      const Op op = store_.op(part);
      const term::Operands in = store_.operands(part);
      if (op == Op::select && tests_index(in[0])) {
        if (!add_entry(in[0], without(in[1], in[2]))) return false;
        parts.push_back(in[2]);
      } else if (is_chain && !entries_.empty() && op != Op::add && op != Op::sum) {
        otherwise_ = part;
      } else if (part != term::kZero) {
        is_chain = false;
        if (!add_summands(part)) return false;
      }
    }
    return is_large() && (otherwise_ == term::kZero || !has_increments_);
  }

  std::optional<TermId> as_lookup() {
    const std::int64_t first = entries_.begin()->first;
    const std::int64_t last = entries_.rbegin()->first;
    if (first < -kMaxElements || last > kMaxElements || last - first + 1 != std::ssize(entries_)) return std::nullopt;
    const TermId wide = is_signed_ ? store_.sign_extend(*index_, 64) : store_.zero_extend(*index_, 64);
    const unsigned width = store_.width(*index_);
    const Op less = is_signed_ ? Op::less_signed : Op::less_unsigned;
    const TermId below = store_.make(less, *index_, store_.word(width, first));
    const TermId outside = store_.either(below, store_.make(less, store_.word(width, last), *index_));
    term::Premises inside;
    term::assume(store_, outside, false, inside);
    place_ = term::Linear::of(store_, wide, inside);
    place_.constant -= first;

    std::vector<TermId> values;
    values.reserve(entries_.size());
    for (const auto& entry : entries_) values.push_back(entry.second);
    const auto value = generalised(values, kDepthOfEntry);
    return value ? std::optional(store_.select(outside, otherwise_, *value)) : std::nullopt;
  }

  [[nodiscard]] bool is_large() const { return entries_.size() > term::kFewPlaces; }

  std::vector<TermId> parts;

 private:
  static constexpr int kDepthOfEntry = 6;

  [[nodiscard]] bool tests_index(TermId condition) const {
    if (store_.op(condition) != Op::word_equal) return false;
    const term::Operands sides = store_.operands(condition);
    return store_.word_value(sides[1]) && index_.value_or(sides[0]) == sides[0];
  }

  bool add_entry(TermId test, TermId value) {
    const term::Operands sides = store_.operands(test);
    const unsigned width = store_.width(sides[0]);
    index_ = sides[0];
    is_signed_ = store_.is_input(sides[0]) ? is_signed_integer(store_.tensor(sides[0]).type) : width >= 32;
    const std::uint64_t key = store_.payload(sides[1]);
    if (!is_signed_ && key > kMaxElements) return false;
    return entries_.emplace(is_signed_ ? sign_extend(key, width) : static_cast<std::int64_t>(key), value).second;
  }

  /// Of `if (j == index) total += x`, where the total is 0 at that key.
  TermId without(TermId value, TermId total) {
    const term::Operands in = store_.operands(value);
    if (store_.op(value) != Op::add || (in[0] != total && in[1] != total)) return value;
    has_increments_ = true;
    return in[in[0] == total ? 1 : 0];
  }

  bool add_summands(TermId sum) {
    const term::Operands in = store_.operands(sum);
    if (store_.op(sum) == Op::multiply) return add_product(in[0], in[1]);
    if (store_.op(sum) == Op::add) {
      parts.insert(parts.end(), in.begin(), in.end());
      return true;
    }
    return store_.op(sum) == Op::sum && std::ranges::all_of(store_.runs(sum), [&](const term::Run& run) {
             for (std::uint32_t i = 0; i < run.count; ++i) {
               if (!add_product(run.left_at(i), run.right_at(i))) return false;
             }
             return true;
           });
  }

  bool add_product(TermId left, TermId right) {
    if (right == term::kOne) {
      parts.push_back(left);
      return true;
    }
    for (const auto& [flag, value] : {std::pair{left, right}, {right, left}}) {
      const term::Operands in = store_.operands(flag);
      if (store_.op(flag) == Op::select && in[1] == term::kOne && in[2] == term::kZero && tests_index(in[0]))
        return add_entry(in[0], value);
    }
    return false;
  }

  /// One term for all the entries, if they differ only in variables that move in step with the key.
  std::optional<TermId> generalised(const std::vector<TermId>& terms, int depth) {
    const TermId model = terms.front();
    if (std::ranges::count(terms, model) == std::ssize(terms)) return model;
    if (model.is_variable()) return along(terms);
    const auto is_alike = [&](TermId term) {
      return !term.is_variable() && store_.signature(term) == store_.signature(model);
    };
    term::Operands operands = store_.operands(model);
    if (depth == 0 || operands.empty() || store_.op(model) == Op::element || !std::ranges::all_of(terms, is_alike))
      return std::nullopt;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      std::vector<TermId> column(terms.size());
      std::ranges::transform(terms, column.begin(), [&](TermId term) { return store_.operands(term)[i]; });
      const auto operand = generalised(column, depth - 1);
      if (!operand) return std::nullopt;
      operands[i] = *operand;
    }
    return store_.remake(store_, model, operands);
  }

  std::optional<TermId> along(const std::vector<TermId>& variables) {
    const std::int64_t stride = variables[1].offset() - variables[0].offset();
    for (std::size_t i = 0; i < variables.size(); ++i) {
      const TermId each = variables[i];
      if (!each.is_variable() || each.stream() != variables[0].stream() ||
          each.offset() != variables[0].offset() + stride * static_cast<std::int64_t>(i))
        return std::nullopt;
    }
    const __int128_t anchor = variables[0].offset() + __int128_t{stride} * static_cast<std::int64_t>(place_.constant);
    if (anchor < -kMaxElements || anchor > kMaxElements) return std::nullopt;
    term::Linear scaled = place_;
    for (term::Linear::Part& part : scaled.parts)
      part.factor = static_cast<std::int64_t>(static_cast<std::uint64_t>(part.factor) * stride);
    return store_.element(store_.variable(variables[0].stream(), static_cast<std::int64_t>(anchor)),
                          scaled.in_units_of(store_, 1));
  }

  term::Store& store_;
  std::optional<TermId> index_;
  bool is_signed_ = true;
  bool has_increments_ = false;
  std::map<std::int64_t, TermId> entries_;
  TermId otherwise_ = term::kZero;
  term::Linear place_;  ///< among the entries
};

/// The top of a term, where `index` has these bits, with a variable for each lookup by it.
TermId at_index(term::Store& store, TermId root, TermId index, std::uint64_t bits, int depth) {
  const Op op = store.op(root);
  if (op == Op::element) {
    const term::Linear form = term::Linear::of(store, store.right(root), {});
    if (form.parts.size() != 1 || form.parts[0].word != index) return root;
    const std::uint64_t number = form.parts[0].is_signed ? sign_extend(bits, store.width(index)) : bits;
    const auto steps = static_cast<std::int64_t>(form.constant + number * form.parts[0].factor);
    const __int128_t element = __int128_t{store.left(root).offset()} + steps;
    return element < -kMaxElements || element > kMaxElements ? root : store.left(root).advanced(steps);
  }
  if (depth == 0 || root.sort() != term::Sort::real || store.operands(root).empty()) return root;
  return with_operands(store, root, [&](TermId operand) { return at_index(store, operand, index, bits, depth - 1); });
}

/// match:  index == c ? f(x[index]) : y, as a scatter of a gather leaves
/// result: index == c ? f(x[c]) : y
std::optional<TermId> with_known_index(term::Store& store, TermId choice) {
  constexpr int kDepthOfArm = 6;
  const term::Operands in = store.operands(choice);
  if (store.op(choice) != Op::select || !store.has_made(Op::element) || store.op(in[0]) != Op::word_equal)
    return std::nullopt;
  const auto bits = store.word_value(store.right(in[0]));
  const TermId arm = bits ? at_index(store, in[1], store.left(in[0]), *bits, kDepthOfArm) : in[1];
  return arm != in[1] ? std::optional(store.select(in[0], arm, in[2])) : std::nullopt;
}

}  // namespace

std::optional<TermId> OneHot::as_lookup(TermId root) {
  const Op op = store_.op(root);
  if ((op != Op::select && op != Op::add && op != Op::sum) || root.sort() == term::Sort::truth || tried_.contains(root))
    return std::nullopt;
  Table table(store_);
  const auto lookup = table.read(root) ? table.as_lookup() : std::nullopt;
  if (!lookup && table.is_large()) tried_.insert(table.parts.begin(), table.parts.end());
  if (lookup || table.is_large()) return lookup;
  const auto known = with_known_index(store_, root);
  return known ? std::optional(folded(*known)) : std::nullopt;
}

}  // namespace kerneq::prove
