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

/// The real nodes of one side, by their values.
class Values {
 public:
  Values(const Dag& dag, Position root, std::span<const Signature> signatures) : signatures_(signatures) {
    const std::vector<bool> own = dag.under(root);
    for (Position position = 0; position < dag.size(); ++position) {
      if (own[position] && dag[position].is_real()) by_key_.emplace(key(position), position);
    }
  }

  [[nodiscard]] bool has(Position position) const {
    const Number own = key(position);
    return std::any_of(by_key_.lower_bound(own * (1 - 0x1p-19L)), by_key_.upper_bound(own * (1 + 0x1p-19L)),
                       [&](const auto& entry) {
                         return std::ranges::equal(signatures_[position], signatures_[entry.second], is_near);
                       });
  }

  /// One node for each value that the other side lacks.
  [[nodiscard]] std::vector<Position> without(const Values& other) const {
    std::vector<Position> lacking;
    for (const auto& [own, position] : by_key_) {
      if (!other.has(position) && (lacking.empty() || signatures_[lacking.back()] != signatures_[position]))
        lacking.push_back(position);
    }
    return lacking;
  }

 private:
  [[nodiscard]] Number key(Position position) const {
    Number sum = 0;
    for (const Number value : signatures_[position]) sum += std::isfinite(value) ? std::fabs(value) : 0;
    return sum;
  }

  std::span<const Signature> signatures_;
  std::multimap<Number, Position> by_key_;
};

class Blame {
 public:
  Blame(const term::Store& store, reduce::CellPair pair, const Inputs& witness, std::uint64_t seed,
        const Budget& budget)
      : budget_(budget),
        dag_(store, std::array{pair.reference, pair.candidate}),
        goal_(dag_.position(pair.reference)),
        root_(dag_.position(pair.candidate)),
        signatures_(dag_.size()) {
    Search search(dag_, seed, budget);
    machines_.reserve(kPoints);
    for (std::size_t point = 0; point < kPoints; ++point) {
      Machine& machine = machines_.emplace_back(dag_);
      machine.run(point + 1 < kPoints ? search.ordinary() : point_of(dag_, witness));
      for (Position position = 0; position < dag_.size(); ++position)
        signatures_[position].at(point) = machine.exact(position);
    }
  }

  /// First what leads to the earliest repair, and then by the number of operations without a counterpart on the way.
  [[nodiscard]] std::vector<Parting> partings() const {
    const Values of_reference(dag_, goal_, signatures_);
    auto [reached, suspect] = suspects(of_reference);
    const Position repair = earliest_repair(reached, of_reference.without(Values(dag_, root_, signatures_)));
    suspect[repair] = true;
    const std::vector<bool> leads_there = dag_.under(repair);
    std::vector<unsigned> depths(root_ + 1);
    std::vector<std::tuple<bool, unsigned, Position>> ranked;
    for (Position position = 0; position <= root_; ++position) {
      if (!suspect[position]) continue;
      for (const Position operand : dag_[position].operands)
        depths[position] = std::max(depths[position], depths[operand]);
      if (dag_[position].is_placed()) ranked.emplace_back(!leads_there[position], depths[position]++, position);
    }
    std::ranges::sort(ranked);
    std::vector<Parting> found;
    std::set<std::pair<std::uint32_t, std::uint32_t>> places;
    for (const auto& [is_later, depth, position] : ranked) {
      const term::Stamp stamp = dag_[position].stamp;
      if (places.emplace(stamp.launch, stamp.location).second) found.push_back({stamp, operation_of(dag_, position)});
    }
    return found;
  }

 private:
  /// What the root is made of through nodes without a counterpart, and those nodes themselves. The root is wrong,
  /// whatever else of the reference it may equal.
  [[nodiscard]] std::pair<std::vector<bool>, std::vector<bool>> suspects(const Values& of_reference) const {
    std::vector<bool> reached(root_ + 1);
    std::vector<bool> suspect(root_ + 1);
    reached[root_] = true;
    for (Position position = root_ + 1; position-- > 0;) {
      const Node& node = dag_[position];
      if (!reached[position] || node.value || (position != root_ && node.is_real() && of_reference.has(position)))
        continue;
      suspect[position] = true;
      for (const Position operand : node.operands) reached[operand] = true;
    }
    return {reached, suspect};
  }

  /// The first operation at which one of those values of the reference would make the result right.
  [[nodiscard]] Position earliest_repair(const std::vector<bool>& reached, std::span<const Position> lacking) const {
    std::int64_t work = 100'000'000;
    for (Position position = 0; position < root_ && work > 0; ++position) {
      if (!reached[position] || !dag_[position].is_placed()) continue;
      budget_.poll();
      const auto repairs = [&](Position value) {
        return std::ranges::all_of(machines_, [&](const Machine& machine) {
          return (work -= dag_.size()) > 0 &&
                 is_near(machine.exact_if(root_, position, machine.exact(value)), machine.exact(goal_));
        });
      };
      if (std::ranges::any_of(lacking, repairs)) return position;
    }
    return root_;
  }

  const Budget& budget_;
  Dag dag_;
  Position goal_;
  Position root_;
  std::vector<Signature> signatures_;
  std::vector<Machine> machines_;
};

}  // namespace

std::vector<Parting> blame(const term::Store& store, reduce::CellPair pair, const Inputs& witness, std::uint64_t seed,
                           const Budget& budget) {
  return Blame(store, pair, witness, seed, budget).partings();
}

}  // namespace kerneq::rounding
