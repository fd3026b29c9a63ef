#include "rounding/shifts.h"

#include <iterator>
#include <map>
#include <memory>

namespace kerneq::rounding {
namespace {

/// A node times a literal.
struct Scaled {
  Position node = 0;
  Number factor = 1;

  auto operator<=>(const Scaled&) const = default;
};

/// The scaled values that something is the greatest of, sorted.
using Leaves = std::vector<Scaled>;

/// The node is never negative, and is at least 1 whenever the greatest of `all` is among `covered`.
struct Attained {
  Leaves covered;
  std::shared_ptr<const Leaves> all;
};

class Shifts {
 public:
  explicit Shifts(const Dag& dag) : dag_(dag), ranges_(dag.size()), gaps_(dag.size()), attained_(dag.size()) {}

  std::vector<Interval> run() {
    for (Position position = 0; position < dag_.size() && work_ < kMostWork; ++position) {
      if (dag_[position].is_real()) visit(position);
    }
    return std::move(ranges_);
  }

 private:
  static constexpr std::size_t kMostWork = std::size_t{1} << 26U;

  [[nodiscard]] std::optional<Number> literal(Position position) const {
    const Node& node = dag_[dag_.bare(position)];
    return node.op == Op::constant ? node.value : std::nullopt;
  }

  /// Takes out literal factors, for as long as their product is exact.
  [[nodiscard]] Scaled scaled(Scaled x) const {
    for (x.node = dag_.bare(x.node);; x.node = dag_.bare(x.node)) {
      const Node& node = dag_[x.node];
      if (node.op == Op::negate) {
        x = {node.operands[0], -x.factor};
        continue;
      }
      if (node.op != Op::multiply) return x;
      const bool is_left = literal(node.operands[0]).has_value();
      const auto factor = literal(node.operands[is_left ? 0 : 1]);
      if (!factor || std::fma(x.factor, *factor, -x.factor * *factor) != 0) return x;
      x = {node.operands[is_left ? 1 : 0], x.factor * *factor};
    }
  }

  std::shared_ptr<const Leaves> leaves(Scaled root) {
    auto& known = leaves_[root];
    if (known) return known;
    Leaves found;
    for (std::vector<Scaled> open{root}; !open.empty() && ++work_ < kMostWork;) {
      const Scaled next = scaled(open.back());
      open.pop_back();
      if (dag_[next.node].op != Op::max || next.factor <= 0) {
        found.push_back(next);
        continue;
      }
      for (const Position operand : dag_[next.node].operands) open.push_back({operand, next.factor});
    }
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return known = work_ < kMostWork ? std::make_shared<const Leaves>(std::move(found)) : nullptr;
  }

  /// The node as the sum of two scaled ones.
  [[nodiscard]] std::optional<std::pair<Scaled, Scaled>> halves(const Node& node) const {
    const auto& in = node.operands;
    if (node.op == Op::add || node.op == Op::subtract)
      return std::pair(scaled({in[0]}), scaled({in[1], node.op == Op::add ? 1.0L : -1.0L}));
    if (node.op != Op::sum || in.size() != 4) return std::nullopt;
    std::array<Scaled, 2> parts;
    for (const std::size_t i : {0U, 2U}) {
      const auto right = literal(in[i + 1]);
      const auto factor = right ? right : literal(in[i]);
      if (!factor) return std::nullopt;
      parts.at(i / 2) = scaled({in[right ? i : i + 1], *factor});
    }
    return std::pair(parts[0], parts[1]);
  }

  void find_gap(Position position, Scaled part, Scaled shift) {
    if (dag_[shift.node].op != Op::max || shift.factor >= 0) return;
    const auto all = leaves({shift.node, -shift.factor});
    const auto own = leaves(part);
    if (!all || !own || !std::includes(all->begin(), all->end(), own->begin(), own->end())) return;
    work_ += all->size() / 8;
    gaps_[position] = Attained{*own, all};
    ranges_[position].high = 0;
  }

  /// Of a product: a total over the keys so far, rescaled to a new maximum, stays at least 1 if that did not move.
  [[nodiscard]] const Attained* of_product(Position x, Position y) const {
    for (const auto& [factor, other] : {std::pair(x, y), std::pair(y, x)}) {
      if (const auto& own = attained_[factor]; own && ranges_[other].low >= 1) return &*own;
    }
    return nullptr;
  }

  void add_addend(std::optional<Attained>& total, bool& is_nonnegative, Position x, Position y) {
    is_nonnegative &= ranges_[x].low >= 0 && ranges_[y].low >= 0;
    const Attained* own = of_product(x, y);
    if (own == nullptr || (total && *total->all != *own->all)) return;
    Attained joined{{}, own->all};
    std::ranges::set_union(own->covered, total ? total->covered : Leaves{}, std::back_inserter(joined.covered));
    work_ += own->all->size() / 8;
    total = std::move(joined);
  }

  void visit(Position position) {
    const Node& node = dag_[position];
    const auto& in = node.operands;
    if (const auto parts = halves(node)) {
      find_gap(position, parts->first, parts->second);
      find_gap(position, parts->second, parts->first);
      if (parts->first == Scaled{parts->second.node, -parts->second.factor}) ranges_[position] = Interval::of(0);
    }
    if (node.op == Op::constant && node.value) {
      ranges_[position] = Interval::of(*node.value);
    } else if (node.op == Op::stamp && !node.has_products()) {
      ranges_[position] = ranges_[in[0]];
      attained_[position] = attained_[in[0]];
    } else if (node.op == Op::exp || node.op == Op::exp2) {
      const Scaled exponent = scaled({in[0]});
      ranges_[position].low = ranges_[exponent.node].low == 0 && ranges_[exponent.node].high == 0 ? 1 : 0;
      if (exponent.factor > 0) attained_[position] = gaps_[exponent.node];
    } else if (node.op == Op::add || node.op == Op::multiply || node.has_products()) {
      visit_sum(position);
    }
    if (const auto& own = attained_[position]; own && own->covered == *own->all) ranges_[position].low = 1;
  }

  void visit_sum(Position position) {
    const Node& node = dag_[position];
    const Position one = dag_.position(term::kOne);
    std::optional<Attained> total;
    bool is_nonnegative = true;
    bool has_one = false;
    for (std::size_t i = 0; i < node.operands.size(); i += node.op == Op::add ? 1 : 2) {
      const Position other = node.op == Op::add ? one : node.operands[i + 1];
      add_addend(total, is_nonnegative, node.operands[i], other);
      has_one |= ranges_[node.operands[i]].low >= 1 && ranges_[other].low >= 1;
    }
    if (!is_nonnegative) return;
    ranges_[position].low = has_one ? 1 : 0;
    attained_[position] = std::move(total);
  }

  const Dag& dag_;
  std::vector<Interval> ranges_;
  std::vector<std::optional<Attained>> gaps_;  ///< for a gap to a maximum: what holds of its exponential
  std::vector<std::optional<Attained>> attained_;
  std::map<Scaled, std::shared_ptr<const Leaves>> leaves_;
  std::size_t work_ = 0;
};

}  // namespace

std::vector<Interval> ranges_from_shifts(const Dag& dag) { return Shifts(dag).run(); }

}  // namespace kerneq::rounding
