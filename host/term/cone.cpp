#include "term/cone.h"

#include "term/walk.h"

namespace kerneq::term {

Cone::Cone(const Store& store, std::span<const TermId> roots, Dots dots) {
  // Many sums share a strided vector, and looking up its variables once is most of the saving on a matrix product.
  absl::flat_hash_map<std::tuple<TermId, std::int32_t, std::uint32_t>, std::size_t> known_vectors;
  std::vector<Position> vectors;
  const auto vector_at = [&](TermId first, std::int32_t step, std::uint32_t count) {
    const auto [known, is_new] = known_vectors.try_emplace({first, step, count}, vectors.size());
    for (std::uint32_t i = 0; is_new && i < count; ++i)
      vectors.push_back(place(first.advanced(std::int64_t{step} * i)));
    return known->second;
  };

  std::vector<Position> pending;
  const auto finish = [&](TermId term) {
    pending.clear();
    for (const TermId operand : store.operands(term)) pending.push_back(place(operand));
    for (const Run& run : store.op(term) == Op::sum ? store.runs(term) : std::span<const Run>()) {
      constexpr std::uint32_t kWorthSharing = 8;
      const std::uint32_t count = dots == Dots::whole && is_dot(run) ? 1 : run.count;
      if (count < kWorthSharing) {
        for (std::uint32_t i = 0; i < count; ++i)
          pending.insert(pending.end(), {place(run.left_at(i)), place(run.right_at(i))});
        continue;
      }
      const std::size_t left = vector_at(run.left, run.left_step, run.count);
      const std::size_t right = vector_at(run.right, run.right_step, run.count);
      for (std::uint32_t i = 0; i < run.count; ++i) {
        pending.push_back(vectors[left + i]);
        pending.push_back(vectors[right + i]);
      }
    }
    operands_.insert(operands_.end(), pending.begin(), pending.end());
    place(term);
  };
  for (const TermId root : roots) {
    walk(
        store, root, [&](TermId term) { return contains(term); }, finish);
    place(root);
  }
}

/// A new term's operands are those that were appended since the last term.
Cone::Position Cone::place(TermId term) {
  Position& position = positions_.entry(term);
  if (position == kNowhere) {
    position = size();
    terms_.push_back(term);
    starts_.push_back(operands_.size());
  }
  return position;
}

}  // namespace kerneq::term
