// Accesses to a tensor at an index from data, kept as terms beside the shadow: gathers and scatters.
//
// That is right only if they come in a simple order. A gather reads what the launch found, so it must precede every
// write that it may meet. A scatter is applied after the launch's other writes, so it must follow every access that it
// may meet. `table[i] += x` is a scatter too: its read is a placeholder, which only a store to that address may use.
// Anything else moves the tensor to its next `Indexing`, and the CTA runs again.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "exec/memory/gather.h"
#include "exec/memory/shadow.h"

namespace kerneq::exec {

/// How a launch treats the indices from data into one tensor, in the order in which they are tried.
enum class Indexing : std::uint8_t {
  unseen,   ///< it has had none, so its other accesses are not logged
  terms,    ///< a read is a gather, unless the CTA may have written there
  updates,  ///< every read is a placeholder
  places,   ///< each access is made once for each address that it may have
};

/// One thread's access to one element at an index.
struct IndexedPlace {
  std::uint32_t tensor = 0;
  std::int64_t element = 0;  ///< at index 0
  Drift drift = Drift::none;
  const Index* index = nullptr;
};

class IndexedAccesses {
 public:
  IndexedAccesses(Context& context, const Shadow& shadow, Origins& origins, std::span<const Tensor> tensors)
      : context_(context), shadow_(shadow), origins_(origins), tensors_(tensors), gathers_(context, origins, tensors) {}

  /// Logs an access to a granule of a tensor that also has indexed ones. `update` is null for a read.
  void note(std::uint32_t tensor, const Place& place, Drift drift, const Accessor& accessor, const Update* update);

  /// These two fail where the tensor needs `Indexing::places`.
  [[nodiscard]] std::optional<Value> read(const IndexedPlace& place, const Accessor& reader, Indexing indexing);
  [[nodiscard]] bool write(const IndexedPlace& place, const Accessor& writer, const Value& value, const Update& update);

  /// Of all that it has been told of.
  [[nodiscard]] std::uint32_t count() const { return count_; }

  struct Objection {
    std::uint32_t tensor = 0;
    Indexing needed = Indexing::places;
  };
  /// Adds the scatters and the gathers to a template that has its other cells and its obligations.
  [[nodiscard]] std::optional<Objection> finish(Template& made);

 private:
  static constexpr Agent kManyThreads = ~Agent{0};

  /// Accesses that are alike but for their threads and their bytes.
  struct Access {
    std::uint32_t tensor = 0;
    Drift drift = Drift::none;
    Path path = Path::always;
    std::uint32_t epoch = 0;
    Time time = 0;
    std::optional<Update> update;  ///< none for a read
    bool is_asynchronous = false;
    Agent thread = 0;
    std::int64_t begin = 0;  ///< in bytes
    std::int64_t end = 0;
    std::uint32_t first = 0;  ///< in the order of execution
    std::uint32_t last = 0;
  };
  using Log = std::vector<Access>;

  /// A read whose element its thread has not written since.
  struct Placeholder {
    IndexedPlace place;  ///< without its index
    term::TermId word;
    std::int64_t stride = 1;
    Access access;
    term::TermId mark;
  };
  struct Stored {
    Scatter scatter;  ///< of one element
    Cell cell;
    StoreTime time;
  };

  [[nodiscard]] Access access(std::uint32_t tensor, Drift drift, const Accessor& accessor, const Update* update);
  [[nodiscard]] Access access(const IndexedPlace& place, const Accessor& accessor, const Update* update);
  static void add(Log& log, const Access& access);
  [[nodiscard]] bool may_meet(const Access& a, const Access& b) const;
  [[nodiscard]] bool precedes(const Access& a, const Access& b) const;
  [[nodiscard]] bool is_only_ordered_by_epochs(const Access& store, const Clock& clock);
  [[nodiscard]] std::optional<Placeholder> take_placeholder(const IndexedPlace& place, const Access& store);
  [[nodiscard]] term::TermId as_stored(term::TermId value, Path path, std::optional<term::TermId> read);
  [[nodiscard]] std::optional<Objection> check_order();
  [[nodiscard]] std::optional<Objection> check_placeholders(const Template& made) const;
  void add_scatters(Template& made);

  Context& context_;
  const Shadow& shadow_;
  Origins& origins_;
  std::span<const Tensor> tensors_;
  Gathers gathers_;
  std::uint32_t count_ = 0;
  Log plain_reads_;
  Log plain_writes_;
  Log gathered_;
  Log scattered_;
  absl::flat_hash_map<Agent, std::vector<Placeholder>> open_;
  std::vector<std::uint32_t> placeholder_tensors_;           ///< by number, from 1
  absl::flat_hash_map<std::uint32_t, Access> first_stores_;  ///< of the latest epoch that has any, by tensor
  std::vector<Stored> stored_;
};

}  // namespace kerneq::exec
