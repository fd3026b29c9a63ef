// Where an atomic read acquires, and where an atomic write releases (PTX ISA, "Release and Acquire Patterns").
//
// A fence must be in the thread of its atomic, unless it is `.sc`: those are totally ordered, so one that a barrier
// puts after the read, or before the write, serves as well.
#pragma once

#include <span>
#include <vector>

#include "exec/cta/clock.h"
#include "ptx/kernel.h"

namespace kerneq::exec {

struct Cta;

enum class Scope : std::uint8_t { none, cta, gpu };

/// When something happened in a CTA.
struct Moment {
  Agent agent = 0;
  Agent thread = 0;
  std::uint32_t epoch = 0;
  Time time = 0;
  std::uint64_t sequence = 0;
  Clock clock;

  /// Whether it is `later`, or happens before it.
  [[nodiscard]] bool leads_to(const Moment& later) const {
    return sequence <= later.sequence &&
           (epoch < later.epoch || agent == later.thread || later.clock.covers(agent, time));
  }
};

/// What an instruction's modifiers say of its part in the memory model.
struct Semantics {
  explicit Semantics(const ptx::Instruction& instruction);

  Scope scope = Scope::gpu;
  bool acquires = false;
  bool releases = false;
  bool is_sequential = false;
};

struct Fence {
  Moment at;
  Semantics semantics;
};

class Fences {
 public:
  [[nodiscard]] Moment now(Cta& cta, Agent agent, Agent thread, const Clock& clock);
  [[nodiscard]] Moment now(Cta& cta, std::uint32_t lane);
  void add(Fence fence) { fences_.push_back(std::move(fence)); }

  /// The fences that make an atomic read acquire, itself included, each with the scope that both have.
  [[nodiscard]] std::vector<Fence> acquiring(const Fence& read) const;
  [[nodiscard]] std::vector<Fence> releasing(const Fence& write) const;

 private:
  [[nodiscard]] std::vector<Fence> serving(const Fence& atomic, bool Semantics::*role) const;

  std::vector<Fence> fences_;
  std::uint64_t sequence_ = 0;
};

/// The widest scope of those fences that lead to the moment, or that it leads to.
[[nodiscard]] Scope scope_before(std::span<const Fence> fences, const Moment& moment);
[[nodiscard]] Scope scope_after(const Moment& moment, std::span<const Fence> fences);

}  // namespace kerneq::exec
