// A kernel as the scheduler runs it: each instruction is a few *actions* on slots.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "exec/cta/registers.h"

namespace kerneq::exec {

struct Cta;

inline constexpr unsigned kWarpSize = 32;

/// The strands that meet in a warp-level operation, by their place in the warp.
struct Warp {
  std::uint32_t present = 0;
  std::array<Strand, kWarpSize> strands{};

  [[nodiscard]] bool has(unsigned place) const { return (present >> place & 1U) != 0; }
  template <class Visit>
  void for_each(Visit visit) const {
    for (unsigned place = 0; place < kWarpSize; ++place) {
      if (has(place)) visit(place, strands[place]);
    }
  }
};

namespace action {

/// Anything that neither waits nor jumps.
struct Compute {
  std::function<void(Cta&, Strands, Slot out)> run;
  Slot out;
};

struct Branch {
  Slot condition;
  bool taken_if = true;
  std::uint32_t target = 0;
};

struct Exit {};

/// The verdict is `unknown` if any input leads here.
struct Unmodelled {
  std::string what;
};

struct Barrier {
  Slot id;
  std::optional<Slot> threads;  ///< none for the whole CTA
  bool waits = true;
  std::function<void(Cta&, Strands)> reduce;  ///< may be empty
  bool is_aligned = false;
};

/// Waits for the threads in `members`, which may be at other instructions of the same `kind`.
struct Collective {
  Slot members;
  std::string kind;
  bool orders_memory = false;
  std::function<void(Cta&, const Warp&)> run;  ///< may be empty
};

/// Blocks each strand until `is_over` says so.
struct Wait {
  std::function<bool(Cta&, Strand)> is_over;
  bool may_give_up = false;  ///< on a real machine, so that being stuck here is no proof of a deadlock
};

}  // namespace action

struct Action {
  std::variant<action::Compute, action::Branch, action::Exit, action::Unmodelled, action::Barrier, action::Collective,
               action::Wait>
      what;
  std::uint32_t instruction = 0;
  std::uint32_t location = 0;
  bool is_first = false;  ///< of its instruction
};

struct Code {
  std::vector<Action> actions;
  std::vector<Value> constants;
  std::uint32_t slots = 0;
  /// Slots that belong to no register, and keep their values from one instruction to the next.
  std::vector<Slot> hidden_state;
  std::set<std::string> assumptions;
  bool is_stamped = false;
  term::Arithmetic arithmetic = term::Arithmetic::exact;
};

}  // namespace kerneq::exec
