// Decides what a read sees, and whether another order of threads could have shown it something else.
//
// Threads run in lockstep only because that is fast. Order comes from `Clock` alone, and from *epochs*: a barrier of
// the whole CTA orders everything, so it folds the pending writes away.
//
// A read may race with a write that is executed after it. Keeping every reader would slow every read, so a first pass
// only notes such writes, as *hazards*. If there are any the CTA is run again, and each read is checked against them.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <functional>
#include <optional>
#include <vector>

#include "exec/memory/proxies.h"
#include "exec/memory/races.h"
#include "exec/memory/readers.h"
#include "exec/memory/scopes.h"

namespace kerneq::exec {

/// What has been written to a granule: `value` where `written` holds, and nothing elsewhere.
/// If `update` commutes, `value` has still to be combined with the initial contents.
struct Content {
  Value value;
  term::TermId written = term::kFalse;
  Update update;
  History history = History::single;
  Site writer;
  Time time = 0;  ///< of its write
};

/// The smallest unit that an allocation is written in.
struct Granule {
  static constexpr Agent kManyReaders = ReaderLists::kUnlisted;

  Content settled;               ///< as of the start of the epoch
  std::uint32_t last_write = 0;  ///< of the epoch; 0 for none
  std::uint32_t hazards = 0;     ///< 0 for none
  std::uint32_t read_epoch = 0;  ///< 0 if it was never read
  Agent reader = 0;              ///< or one of the `ReaderLists`
  Drift drift = Drift::none;
  bool touched = false;
  bool ready = false;         ///< whether `settled.value` is what a read sees, but for this epoch's writes
  bool used_initial = false;  ///< whether what it held at the start of the launch was asked for
};

struct Accessor {
  Agent agent = 0;
  Path path = Path::always;
  const Clock* clock = nullptr;
  Site site;
  std::optional<Aspect> fenced;  ///< for an access through another proxy, the writes that it can see
};

/// A write that a read executed earlier, or in another CTA, may not be ordered before.
struct Hazard {
  Write write;
  std::uint64_t cta = 0;
  std::uint32_t epoch = 0;              ///< 0 for a write of another CTA, which nothing orders
  std::uint64_t sequence = 0;           ///< how many writes were executed before it
  bool leads = false;                   ///< whether it is ordered before all later hazards of its epoch
  std::optional<std::uint32_t> launch;  ///< of another CTA
};

/// By allocation and offset, in the order of execution.
using Hazards = absl::flat_hash_map<std::pair<AllocationId, std::int64_t>, std::vector<Hazard>>;

/// The value that leaves the other operand of a commuting update as it is.
[[nodiscard]] Value identity(const Update& update, unsigned width);

class Shadow {
 public:
  using Initial = std::function<Value(Granule&, const Place&, const Site&)>;

  Shadow(Context& context, Initial initial);

  /// Returns whether the reader just sees `granule.settled.value`.
  [[nodiscard]] bool note_read(Granule& granule, Agent reader) const {
    granule.reader = granule.read_epoch != epoch_ || granule.reader == reader ? reader : Granule::kManyReaders;
    granule.read_epoch = epoch_;
    return granule.ready && granule.last_write == 0 && granule.hazards == 0;
  }
  [[nodiscard]] Value read(Granule& granule, const Place& place, const Accessor& reader) {
    const bool is_tile =
        granule.last_write != 0 && records_[granule.last_write].site.access_kind == AccessKind::bulk_copy;
    if (reader.fenced || is_tile) return read_listed(granule, place, reader);
    return note_read(granule, reader.agent) ? granule.settled.value : read_slowly(granule, place, reader);
  }
  /// For `ld.global.nc`, whose cache need not see any write of the launch, however that is ordered.
  [[nodiscard]] Value read_through_cache(Granule& granule, const Place& place, const Accessor& reader);
  void write(Granule& granule, const Place& place, const Accessor& writer, const Value& value, const Update& update);
  /// For memory that only one thread can reach.
  void write_privately(Granule& granule, const Place& place, const Accessor& writer, const Value& value);

  /// Everything so far is ordered before everything to come.
  void end_epoch();
  /// The same, but for the writes that are `in_flight`. Returns false, having done nothing, if one of those is not
  /// ordered after all other writes to its granule.
  [[nodiscard]] bool end_epoch_without(absl::FunctionRef<bool(const Write&)> in_flight);
  /// Lets go of the granules of some allocations.
  void forget(const std::function<bool(AllocationId)>& which);

  [[nodiscard]] std::uint32_t epoch() const { return epoch_; }
  [[nodiscard]] Proxies& proxies() { return proxies_; }
  [[nodiscard]] Scopes& scopes() { return scopes_; }
  [[nodiscard]] const Scopes& scopes() const { return scopes_; }

  /// The granule's value, with its initial contents wherever they show through.
  [[nodiscard]] Value resolve(Granule& granule, const Place& place, const Content& content, const Site& reader);

  /// Calls `visit` on each `Content` and `Write` of a granule that has been written.
  template <class Visit>
  void for_each_held(Granule& granule, Visit visit) {
    if (granule.settled.written != term::kFalse) visit(granule.settled);
    for (std::uint32_t at = granule.last_write; at != 0; at = records_[at].previous) {
      visit(static_cast<Write&>(records_[at]));
      if (records_[at].closes) visit(records_[at].after);
    }
  }

  /// Or met, by a read.
  [[nodiscard]] std::uint64_t hazards_found() const { return hazards_found_; }
  void expect(Granule& granule, std::vector<Hazard> hazards);
  /// From now on, the writes of these launches are ordered before every read.
  void stop_expecting(absl::FunctionRef<bool(std::uint32_t launch)> has_ended);
  [[nodiscard]] Hazards take_hazards() { return std::move(found_); }

 private:
  struct Record : Write {
    std::uint32_t previous = 0;
    bool closes = false;  ///< whether every earlier record is ordered before it
    Content after;        ///< if it closes
  };

  Value read_slowly(Granule& granule, const Place& place, const Accessor& reader);
  Value read_listed(Granule& granule, const Place& place, const Accessor& reader);
  Content visible(Granule& granule, const Place& place, const Accessor* reader, std::vector<const Record*>& unordered);
  Content newest(Granule& granule, const Place& place);
  void settle(Granule& granule, const Place& place);
  Content apply(Granule& granule, const Place& place, const Content& before, const Write& write, Path path);
  Value raced(const Value& value, const Value& seen, const Place& place, const Accessor& reader, const Write& other,
              std::uint64_t other_cta, std::uint32_t other_launch);
  Value raced_by_hazards(Value value, const Value& seen, const Granule& granule, const Place& place,
                         const Accessor& reader);
  Value raced_across_proxies(const Value& value, const Granule& granule, const Place& place, const Accessor& accessor);
  /// `update` is null for a read.
  Value raced_across_ctas(Value value, const Granule& granule, const Place& place, const Accessor& accessor,
                          const Update* update);
  [[nodiscard]] bool may_pass_readers(const Granule& granule, const Write& write) const;
  [[nodiscard]] bool replaces_last_copy(const Granule& granule, const Record& record) const;
  [[nodiscard]] bool closes(const Granule& granule, const Accessor& writer) const;
  [[nodiscard]] bool changes_control(const Granule& granule, const Value& value, const Update& update) const;

  Context& context_;
  Initial initial_;
  Proxies proxies_{context_};
  Scopes scopes_{context_};
  ReaderLists readers_;
  std::uint32_t epoch_ = 1;
  std::uint64_t writes_ = 0;
  std::uint64_t hazards_found_ = 0;
  std::vector<Record> records_;
  std::vector<std::pair<Granule*, Place>> dirty_;
  std::vector<std::vector<Hazard>> expected_;
  Hazards found_;
};

}  // namespace kerneq::exec
