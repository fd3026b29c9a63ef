// When one `tcgen05` operation is ordered after another (PTX ISA, "Memory Consistency Model for 5th generation of
// TensorCore operations").
//
// Program order is not enough, even in one thread. The earlier operation must be known to be complete, by a commit's
// mbarrier or by `wait::ld` or `wait::st`, unless the two are *pipelined*, as products into one accumulator are.
#pragma once

#include <cstdint>
#include <vector>

#include "exec/cta/cta.h"

namespace kerneq::exec {

struct TensorOperation {
  enum class Kind : std::uint8_t { none, multiply, copy, load, store, allocate, free };

  Kind kind = Kind::none;
  Site site;
  Agent agent = 0;
  Time time = 0;
  std::uint32_t epoch = 0;
  std::uint32_t number = 0;       ///< among those of the CTA
  std::uint64_t accumulator = 0;  ///< of a product: its address, shape and kind
};

class TensorOrder {
 public:
  using Kind = TensorOperation::Kind;
  /// CUTLASS and Triton have no `tcgen05.fence`, so only a kernel that has one is held to the rule.
  struct Fences {
    bool needs_before = false;
    bool needs_after = false;

    [[nodiscard]] static Fences of(const ptx::Kernel& kernel);
  };

  explicit TensorOrder(Cta& cta);

  /// `clock` is what is ordered before every thread that takes part.
  void start(Kind kind, Strand strand, const Clock& clock, std::uint64_t accumulator = 0);
  [[nodiscard]] const TensorOperation& current() const { return current_; }
  /// Reports a race unless the current operation is ordered after `earlier`, which touched the same cell.
  void follow(const TensorOperation& earlier, bool earlier_wrote, unsigned lane, unsigned column);

  /// Makes a thread's products and copies.
  [[nodiscard]] Agent core(Agent thread) const { return cta_.agents().of(Aspect::tensor_core, thread); }
  /// For the loads, or the stores, of the strands' warps.
  void wait(Strands strands, Kind kind);
  void fence_before_sync(Strands strands);
  void fence_after_sync(Strands strands);

 private:
  enum class Entry : std::uint8_t { loads, stores, fences };
  /// What a thread knew at some time.
  struct Knowledge {
    Clock clock;
    std::uint32_t epoch = 0;

    [[nodiscard]] bool covers(Agent agent, const TensorOperation& operation) const {
      return operation.epoch < epoch || clock.covers(agent, operation.time);
    }
  };

  [[nodiscard]] Agent of_warp(Entry entry, Agent thread) const;
  void advance(Strands strands, Entry entry);
  [[nodiscard]] bool is_pipelined(const TensorOperation& earlier, bool earlier_wrote) const;
  [[nodiscard]] bool was_fenced(const TensorOperation& earlier) const;
  [[nodiscard]] std::string_view missing_order(const TensorOperation& earlier, bool earlier_wrote);

  Cta& cta_;
  Fences fences_;
  TensorOperation current_;
  Knowledge known_;                               ///< by the current operation
  std::pair<std::uint32_t, bool> last_followed_;  ///< by it
  std::vector<Knowledge> fenced_;                 ///< by each thread, at its last `fence::after_thread_sync`
  std::vector<Time> last_fences_;                 ///< the time of each warp's last `fence::before_thread_sync`
};

}  // namespace kerneq::exec
