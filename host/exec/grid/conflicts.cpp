#include "exec/grid/conflicts.h"

#include <algorithm>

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

  void with_reads(const Instances& instances, const Range& read, std::span<const Writes> by_tensor, bool are_own) {
    if (by_tensor.empty() || by_tensor[read.tensor].empty()) return;
    const Writes& writes = by_tensor[read.tensor];
    for (std::uint32_t series = 0; series < instances.series_count(); ++series) {
      for (Instance instance{series, 0}; instance.index < instances.length(series); ++instance.index) {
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
      }
    }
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

}  // namespace

Conflicts find_conflicts(std::span<const Template* const> templates, std::span<const Writes> writes,
                         std::span<const Writes> rivals, std::size_t most, const Budget& budget) {
  Search search(most, budget);
  for (std::uint32_t tensor = 0; tensor < writes.size(); ++tensor) {
    writes[tensor].sweep([](const Band& /*alone*/) {},
                         [&](std::span<const Span> writers) { search.among_writes(tensor, writers); }, budget);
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
