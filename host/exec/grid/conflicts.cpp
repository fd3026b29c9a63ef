#include "exec/grid/conflicts.h"

#include <algorithm>
#include <set>

namespace kerneq::exec {
namespace {

class Search {
 public:
  Search(std::size_t most, const Budget& budget) : most_(most), budget_(budget) {}

  void among_writes(std::uint32_t tensor, std::span<const Span> writers) {
    const auto only_locks = [](const Span& writer) {
      return writer.piece->update.op == Update::Op::lock && !writer.piece->update.within_cta;
    };
    const bool is_lock = std::ranges::all_of(writers, only_locks);
    for (std::size_t i = 0; i < writers.size(); ++i) {
      const std::uint64_t cta = writers[i].cta();
      if (i > 0 && writers[i - 1].cta() == cta) found.with_themselves[cta];
      if (!writers[i].piece->also_read || is_lock || !has_room_for(cta)) continue;
      budget_.poll();
      for (const Span& other : writers) {
        if (other.cta() != cta) add(cta, tensor, other);
      }
    }
  }

  void with_reads(const Instances& instances, const Range& read, const WritesByTensor& by_tensor, bool are_own) {
    if (by_tensor[read.tensor].empty()) return;
    const Writes& writes = by_tensor[read.tensor];
    instances.for_each([&](Instance instance) {
      budget_.poll();
      const std::uint64_t cta = instances.cta(instance);
      const std::int64_t begin = read.begin + instances.shift(instance, read.column);
      writes.within(begin, begin + read.length, [&](const Span& written) {
        if (are_own && written.cta() == cta) {
          found.with_themselves[cta];
        } else if (has_room_for(cta)) {
          add(cta, read.tensor, written);
        }
      });
    });
  }

  Conflicts found;

 private:
  bool has_room_for(std::uint64_t cta) {
    Singled& kept = found.with_others;
    if (kept.size() < most_ || kept.contains(cta)) return true;
    found.some_left_out = true;
    if (cta > kept.rbegin()->first) return false;
    kept.erase(std::prev(kept.end()));
    return true;
  }

  void add(std::uint64_t cta, std::uint32_t tensor, const Span& written) {
    std::vector<ForeignWrite>& foreign = found.with_others[cta];
    // An atomic that always happens spoils a read whatever its operand, so one of a kind is enough.
    if (!foreign.empty() && written.piece->update.commutes() && !written.piece->conditional) {
      const Span& last = foreign.back().span;
      if (last.piece == written.piece && last.begin == written.begin && last.end == written.end) return;
    }
    foreign.push_back({tensor, written});
  }

  std::size_t most_;
  const Budget& budget_;
};

/// The parts of a tensor that some ranges of any instances lie in.
class Territory {
 public:
  static constexpr std::uint64_t kShared = ~std::uint64_t{0};
  struct Part {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    std::uint64_t cta = kShared;
  };

  void add(const Instances& instances, const Range& range, const Budget& budget) {
    instances.for_each([&](Instance instance) {
      budget.poll();
      const std::int64_t begin = range.begin + instances.shift(instance, range.column);
      join(parts_, {begin, begin + range.length, instances.cta(instance)});
    });
  }
  /// Call it before `parts` or `is_foreign`.
  void close() {
    std::ranges::sort(parts_, {}, &Part::begin);
    for (const Part& part : std::exchange(parts_, {})) join(parts_, part);
  }

  [[nodiscard]] std::span<const Part> parts() const { return parts_; }
  /// Whether another CTA has any of the part.
  [[nodiscard]] bool is_foreign(const Part& part) const {
    for (auto own = std::ranges::upper_bound(parts_, part.begin, {}, &Part::end);
         own != parts_.end() && own->begin < part.end; ++own) {
      if (own->cta != part.cta || own->cta == kShared) return true;
    }
    return false;
  }

 private:
  static void join(std::vector<Part>& parts, const Part& part) {
    if (parts.empty() || part.begin >= parts.back().end || part.end <= parts.back().begin) return parts.push_back(part);
    Part& last = parts.back();
    last = {std::min(last.begin, part.begin), std::max(last.end, part.end), last.cta == part.cta ? last.cta : kShared};
  }

  std::vector<Part> parts_;
};

std::optional<Indexing> indexing_needed(std::span<const Template* const> templates, std::uint32_t tensor,
                                        const Writes& writes, const Budget& budget) {
  Territory scattered;
  const Scatter* model = nullptr;
  for (const Template* source : templates) {
    for (const Scatter& scatter : source->scatters) {
      if (scatter.tensor != tensor) continue;
      if (model == nullptr) model = &scatter;
      if (scatter.update != model->update || (scatter.stride != model->stride && !model->update.commutes()))
        return Indexing::places;
      scattered.add(source->instances, scatter.reach(), budget);
    }
  }
  if (model == nullptr && writes.empty()) return std::nullopt;
  scattered.close();
  const auto territory_of = [&](std::vector<Range> Template::*ranges) {
    Territory found;
    for (const Template* source : templates) {
      for (const Range& range : source->*ranges) {
        if (range.tensor == tensor) found.add(source->instances, range, budget);
      }
    }
    found.close();
    return found;
  };
  const auto meets_write = [&](const Territory& territory, const Update& update) {
    bool meets = false;
    for (const Territory::Part& part : territory.parts()) {
      writes.within(part.begin, part.end, [&](const Span& span) {
        budget.poll();
        const bool commutes = update.commutes() && span.piece->update == update && !span.piece->also_read;
        meets |= span.cta() != part.cta && !commutes;
      });
    }
    return meets;
  };
  const auto meets_scatter = [&](const Territory& territory) {
    return std::ranges::any_of(territory.parts(), std::bind_front(&Territory::is_foreign, &scattered));
  };

  const Territory gathered = territory_of(&Template::gathers);
  if (meets_write(gathered, {})) return Indexing::places;
  if (model == nullptr) return std::nullopt;
  if (meets_write(scattered, model->update) || meets_scatter(territory_of(&Template::reads))) return Indexing::places;
  return meets_scatter(gathered) ? std::optional(Indexing::updates) : std::nullopt;
}

}  // namespace

std::optional<IndexedAccesses::Objection> find_indexed_conflict(std::span<const Template* const> templates,
                                                                const WritesByTensor& writes, const Budget& budget) {
  std::set<std::uint32_t> tensors;
  for (const Template* source : templates) {
    for (const Scatter& scatter : source->scatters) tensors.insert(scatter.tensor);
    for (const Range& gather : source->gathers) tensors.insert(gather.tensor);
  }
  for (const std::uint32_t tensor : tensors) {
    if (const auto needed = indexing_needed(templates, tensor, writes[tensor], budget)) return {{tensor, *needed}};
  }
  return std::nullopt;
}

Conflicts find_conflicts(std::span<const Template* const> templates, const WritesByTensor& writes,
                         const WritesByTensor& rivals, std::size_t most, const Budget& budget) {
  Search search(most, budget);
  for (const auto& written : writes) {
    written.second.sweep([](const Band& /*alone*/) {},
                         [&](std::span<const Span> writers) { search.among_writes(written.first, writers); }, budget);
  }
  for (const Template* reader : templates) {
    for (const Range& read : reader->reads) {
      search.with_reads(reader->instances, read, writes, true);
      search.with_reads(reader->instances, read, rivals, false);
    }
    for (const Piece& piece : reader->pieces) {
      if (piece.also_read) search.with_reads(reader->instances, piece, rivals, false);
    }
  }
  return std::move(search.found);
}

}  // namespace kerneq::exec
