// Loads and stores that are known to be in bounds and aligned: the values of every state space of one CTA.
//
// A tensor that nothing writes needs no shadow, and reading it is arithmetic on ids. That, and how finely each
// allocation is written, are guesses: `MemoryUsage` holds them, and a wrong one starts the run again.
#pragma once

#include <span>
#include <vector>

#include "exec/loops/facts.h"
#include "exec/memory/gaps.h"
#include "exec/memory/indexed.h"
#include "exec/memory/layout.h"
#include "exec/memory/lifetimes.h"
#include "exec/memory/origins.h"
#include "exec/memory/region.h"

namespace kerneq::exec {

class MachineMemory;

/// What is known of how a launch uses each allocation.
struct MemoryUsage {
  struct Use {
    bool written = false;
    unsigned granule_bytes = 8;
    Indexing indexing = Indexing::unseen;
  };
  [[nodiscard]] Use& use(AllocationId id, std::span<const Tensor> tensors);

  absl::flat_hash_map<AllocationId, Use> uses;  ///< of the allocations that were asked about
  LoopFacts loops;
};

/// What a kernel parameter holds.
struct Parameter {
  struct Part {
    std::optional<std::size_t> scalar;  ///< the tensor of a symbolic one
    Value value;                        ///< of any other
    std::uint32_t offset = 0;
    unsigned bytes = 0;
  };
  /// In order, and without gaps.
  std::vector<Part> parts;
};

/// One strand's part in an access.
struct Target {
  Strand strand = 0;
  Path path = Path::always;
  std::int64_t offset = 0;
};

/// An agent that accesses memory for a thread, mostly through another proxy.
struct Delegate {
  Agent agent = 0;
  const Clock* clock = nullptr;
  std::optional<Aspect> fenced;  ///< the writes of threads that it can see; none in their own proxy
};

/// Accesses to one allocation whose addresses have one drift.
struct Targets {
  AllocationId allocation{};
  Drift drift = Drift::none;
  std::span<const Target> each;
  const Index* index = nullptr;        ///< that is added to every offset, if `Memory::takes_index`
  const Delegate* delegate = nullptr;  ///< if the strands do not make the accesses themselves
  bool is_unlisted = false;            ///< whether it stands for more addresses than can be listed
};

class Memory {
 public:
  struct Surroundings {
    const Layout& layout;
    std::span<const Tensor> tensors;
    std::span<const Contents> contents;
    std::span<const Parameter> parameters;
    Origins& origins;
    MemoryUsage& usage;
    MachineMemory* machine = nullptr;  ///< holds the values in place of the shadows, in a run on one input
    /// An index from data into a tensor that is written stays a term if it may take more values than this.
    std::optional<std::size_t> few_places;
  };

  Memory(Context& context, const Surroundings& surroundings);

  /// Reads `bytes` at `skip` past each target's offset into `out`, which has a place for each target.
  void load(const Targets& targets, std::int64_t skip, unsigned bytes, AccessKind access_kind, std::span<Value> out);
  /// The same into a register, for the loads that most kernels are made of. Returns false, having read nothing, for any
  /// other. There is a target for each strand.
  [[nodiscard]] bool load_quickly(const Targets& targets, std::int64_t skip, AccessKind access_kind,
                                  Registers& registers, Slot out, Strands strands);
  void store(const Targets& targets, const Target& target, std::int64_t skip, unsigned bytes, const Value& value,
             const Update& update, AccessKind access_kind);

  /// Whether the access reads a symbolic tensor that nothing writes, so that any element is an `Op::element`.
  [[nodiscard]] bool can_look_up(AllocationId id, AccessKind access_kind);
  /// Whether an index from data that has this many values besides its first is to stay a term.
  [[nodiscard]] bool takes_index(AllocationId id, AccessKind access_kind, std::uint64_t places);
  /// An offset as a word that moves with the drift, or else pins it.
  [[nodiscard]] term::TermId position(AllocationId id, std::int64_t offset, Drift drift);
  /// Adds the accesses at an index to a template that has everything else.
  void record_indexed(Template& made);

  /// An mbarrier takes over the 8 bytes at `offset`: what they held is lost, and nothing may store to them.
  void add_mbarrier(Strand strand, AllocationId id, std::int64_t offset);
  void remove_mbarrier(AllocationId id, std::int64_t offset) { mbarriers_.erase(std::pair(id, offset)); }

  /// Has reads check themselves against these writes.
  void expect(const Hazards& hazards);
  /// Forgets what was done to global memory, whose reads then go to `Origins` again.
  void forget_global();
  /// Told of each granule of global memory that is shadowed and accessed. `written` and `update` are null for a read.
  std::function<void(const Place&, Drift, const Accessor&, const Value* written, const Update* update)> observer;
  /// That of a tensor, and a word for other memory.
  [[nodiscard]] Type element_type(AllocationId id) const {
    return layout()[id].space == Space::global ? around_.tensors[layout()[id].tensor].type : Type::u32;
  }
  /// How much has happened so far.
  struct Activity {
    std::uint64_t shared_writes = 0;
    std::uint64_t local_writes = 0;
    std::uint64_t global_reads = 0;  ///< that are shadowed
    std::size_t stores = 0;          ///< in `store_drifts`
    std::uint64_t hazards = 0;
    std::uint32_t epoch = 0;
    std::uint32_t indexed = 0;  ///< accesses to tensors that have an index from data

    [[nodiscard]] std::uint64_t private_writes() const { return shared_writes + local_writes; }
  };
  [[nodiscard]] Activity activity() const {
    return {shared_writes_,          local_writes_,   global_reads_,   store_drifts_.size(),
            shadow_.hazards_found(), shadow_.epoch(), indexed_.count()};
  }
  /// Of each store to global memory.
  [[nodiscard]] std::span<const Drift> store_drifts() const { return store_drifts_; }
  /// Whether all that may be in flight is writes by `cp.async`, which nothing but their threads can wait for.
  [[nodiscard]] bool has_only_plain_copies() const { return has_only_plain_copies_; }
  void expect_other_agents() { has_only_plain_copies_ = false; }

  [[nodiscard]] MachineMemory* machine() const { return around_.machine; }
  [[nodiscard]] Origins& origins() const { return around_.origins; }
  [[nodiscard]] Shadow& shadow() { return shadow_; }
  [[nodiscard]] Lifetimes& lifetimes() { return lifetimes_; }
  [[nodiscard]] Region& region(AllocationId id) {
    return latest_.second != nullptr && latest_.first == id ? *latest_.second : find_region(id);
  }
  /// Those whose regions were asked for, in order.
  [[nodiscard]] std::vector<std::uint32_t> shadowed_tensors() const;
  [[nodiscard]] const Layout& layout() const { return around_.layout; }
  /// Whether the thread touched memory that others can reach since the last barrier of the whole CTA.
  [[nodiscard]] bool is_unsettled(Agent thread) const { return last_epochs_[thread] == shadow_.epoch(); }
  /// Set by each such access, for whoever clears it.
  bool is_stirred = true;

 private:
  [[nodiscard]] MemoryUsage::Use& use(AllocationId id) {
    return around_.usage.use(id, around_.machine == nullptr ? around_.tensors : std::span<const Tensor>());
  }
  Region& find_region(AllocationId id);
  [[nodiscard]] bool is_untouched(AllocationId id);
  [[nodiscard]] Accessor accessor(const Targets& targets, const Target& target, AccessKind access_kind) const;
  void note_other_ctas(const Targets& targets, std::span<const Target> each, unsigned bytes, AccessKind access_kind);
  Granule& granule(const Targets& targets, const Allocation& allocation, Agent thread, std::int64_t offset);
  /// Asks for a rerun if the allocation was taken to be read-only.
  void note_written(AllocationId id);
  void fit_granule(AllocationId id, unsigned bytes, bool is_write);
  Value initial(Granule& granule, const Place& place, const Site& reader);
  void load_shadowed(const Targets& targets, std::int64_t skip, unsigned bytes, AccessKind access_kind,
                     std::span<Value> out);
  void load_untouched(const Targets& targets, std::int64_t skip, unsigned bytes, std::span<Value> out);
  // indexing.cpp
  void index_otherwise(AllocationId id, Indexing indexing);
  void log_plain_accesses();
  [[nodiscard]] IndexedPlace indexed_place(const Targets& targets, const Target& target, std::int64_t offset);
  void load_indexed(const Targets& targets, std::int64_t skip, unsigned bytes, AccessKind access_kind,
                    std::span<Value> out);
  void store_indexed(const Targets& targets, const Target& target, std::int64_t skip, unsigned bytes,
                     const Value& value, const Update& update, AccessKind access_kind);

  void mark_gaps(const Targets& targets, std::int64_t skip, unsigned bytes, AccessKind access_kind,
                 std::span<Value> out);
  [[nodiscard]] Gaps gaps(const Targets& targets) const;
  Value first_element(std::size_t tensor, Drift drift);
  Value load_fixed(const Allocation& allocation, std::int64_t offset, unsigned bytes);
  Value load_parameter(const Parameter& parameter, std::int64_t offset, unsigned bytes);
  template <class Unit>
  Value gather(std::int64_t offset, unsigned bytes, unsigned unit_bytes, Unit unit);

  Context& context_;
  Surroundings around_;
  Shadow shadow_;
  Lifetimes lifetimes_{context_};
  IndexedAccesses indexed_{context_, shadow_, around_.origins, around_.tensors};
  std::map<AllocationId, Region> regions_;
  std::pair<AllocationId, Region*> latest_{};
  absl::flat_hash_set<std::pair<AllocationId, std::int64_t>> mbarriers_;
  std::vector<std::uint32_t> last_epochs_;
  std::uint64_t shared_writes_ = 0;
  std::uint64_t local_writes_ = 0;
  std::uint64_t global_reads_ = 0;
  std::vector<Drift> store_drifts_;
  bool has_only_plain_copies_ = true;
  absl::flat_hash_map<std::size_t, std::pair<Drift, Value>>
      first_elements_;  ///< the latest for each tensor, or a concrete value
};

/// Cuts a value out of one unit, or joins it from several, little-endian.
template <class Unit>
Value Memory::gather(std::int64_t offset, unsigned bytes, unsigned unit_bytes, Unit unit) {
  if (bytes < unit_bytes) {
    const unsigned within = offset & (unit_bytes - 1);
    return context_.values.extract(unit(offset - within), 8 * unit_bytes, 8 * within, 8 * bytes);
  }
  Value value = unit(offset);
  for (unsigned done = unit_bytes; done < bytes; done += unit_bytes) {
    value = context_.values.concat(unit(offset + done), 8 * unit_bytes, value, 8 * done);
  }
  return value;
}

}  // namespace kerneq::exec
