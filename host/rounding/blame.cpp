#include "rounding/blame.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "rounding/search.h"

namespace kerneq::rounding {
namespace {

constexpr std::size_t kPoints = 9;
using Signature = std::array<Number, kPoints>;

/// Leaves room for the readings of literals, and for no more.
bool is_near(Number a, Number b) {
  return a == b || (std::isnan(a) && std::isnan(b)) ||
         std::fabs(a - b) <= 0x1p-20L * std::min(std::fabs(a), std::fabs(b));
}

std::string_view operation_of(const Dag& dag, Position position) {
  if (dag[position].has_products()) return "a sum";
  switch (dag[dag[position].operands[0]].op) {
    case Op::variable:
    case Op::element: return "a load";
    case Op::stamp: return "a load or a conversion";
    case Op::add:
    case Op::sum: return "an addition";
    case Op::subtract: return "a subtraction";
    case Op::multiply: return "a product";
    case Op::divide: return "a division";
    case Op::select: return "a choice";
    case Op::max: return "a maximum";
    case Op::min: return "a minimum";
    default: return "a function";
  }
}

class Blame {
 public:
  Blame(const term::Store& store, reduce::CellPair pair)
      : dag_(store, std::array{pair.reference, pair.candidate}),
        root_(dag_.position(pair.candidate)),
        in_reference_(dag_.under(dag_.position(pair.reference))),
        signatures_(dag_.size()) {}

  void evaluate(const Inputs& witness, std::uint64_t seed, const Budget& budget) {
    Search search(dag_, seed, budget);
    Machine machine(dag_);
    for (std::size_t point = 0; point < kPoints; ++point) {
      machine.run(point + 1 < kPoints ? search.ordinary() : point_of(dag_, witness));
      for (Position position = 0; position < dag_.size(); ++position)
        signatures_[position].at(point) = machine.exact(position);
    }
    for (Position position = 0; position < dag_.size(); ++position) {
      if (in_reference_[position] && dag_[position].is_real()) by_key_.emplace(key(position), position);
    }
  }

  /// Each is ranked by the number of operations without a counterpart that lead to it.
  [[nodiscard]] std::vector<Parting> partings() const {
    const std::vector<bool> suspect = suspects();
    std::vector<unsigned> depths(root_ + 1);
    std::vector<std::pair<unsigned, Position>> ranked;
    for (Position position = 0; position <= root_; ++position) {
      if (!suspect[position]) continue;
      for (const Position operand : dag_[position].operands)
        depths[position] = std::max(depths[position], depths[operand]);
      if (dag_[position].is_placed()) ranked.emplace_back(depths[position]++, position);
    }
    std::ranges::sort(ranked);
    std::vector<Parting> found;
    std::set<std::pair<std::uint32_t, std::uint32_t>> places;
    for (const auto& [depth, position] : ranked) {
      const term::Stamp stamp = dag_[position].stamp;
      if (places.emplace(stamp.launch, stamp.location).second) found.push_back({stamp, operation_of(dag_, position)});
    }
    return found;
  }

 private:
  [[nodiscard]] Number key(Position position) const {
    Number sum = 0;
    for (const Number value : signatures_[position]) sum += std::isfinite(value) ? std::fabs(value) : 0;
    return sum;
  }

  [[nodiscard]] bool has_counterpart(Position position) const {
    const Number own = key(position);
    const auto end = by_key_.upper_bound(own * (1 + 0x1p-19L));
    return std::any_of(by_key_.lower_bound(own * (1 - 0x1p-19L)), end, [&](const auto& entry) {
      return std::ranges::equal(signatures_[position], signatures_[entry.second], is_near);
    });
  }

  /// The nodes without a counterpart that reach the root through others like them. The root itself is wrong, whatever
  /// else of the reference it may equal.
  [[nodiscard]] std::vector<bool> suspects() const {
    std::vector<bool> reached(root_ + 1);
    std::vector<bool> suspect(root_ + 1);
    reached[root_] = true;
    for (Position position = root_ + 1; position-- > 0;) {
      const Node& node = dag_[position];
      if (!reached[position] || node.value || (position != root_ && node.is_real() && has_counterpart(position)))
        continue;
      suspect[position] = true;
      for (const Position operand : node.operands) reached[operand] = true;
    }
    return suspect;
  }

  Dag dag_;
  Position root_;
  std::vector<bool> in_reference_;
  std::vector<Signature> signatures_;
  std::multimap<Number, Position> by_key_;
};

}  // namespace

std::vector<Parting> blame(const term::Store& store, reduce::CellPair pair, const Inputs& witness, std::uint64_t seed,
                           const Budget& budget) {
  Blame search(store, pair);
  search.evaluate(witness, seed, budget);
  return search.partings();
}

}  // namespace kerneq::rounding
