// Makes the threads of a warp-level operation wait for each other (PTX ISA, "shfl.sync", "bar.warp.sync").
//
// They meet if they name the same members in the same kind of operation, at whichever instruction.
#pragma once

#include <vector>

#include "exec/cta/cta.h"

namespace kerneq::exec {

class Collectives {
 public:
  /// Strands that may go on are appended to `woken`.
  Collectives(Cta& cta, std::vector<Waiter>& woken) : cta_(cta), woken_(woken) {}

  /// The usual case: the strands are whole warps that name all their threads. Returns false, having done nothing, in
  /// any other.
  [[nodiscard]] bool hold_at_once(const action::Collective& collective, Strands strands);
  void arrive(const action::Collective& collective, std::uint32_t action, Strands strands);
  /// Call it after strands have exited.
  void look_again();
  void list_waiters(std::vector<Waiter>& waiters) const;

 private:
  struct Meeting {
    const action::Collective* collective;
    Agent first_thread;
    std::uint32_t members;
    Path path;
    Warp warp;
    std::array<std::uint32_t, kWarpSize> actions{};
  };

  [[nodiscard]] bool is_complete(const Meeting& meeting) const;
  void hold(const Meeting& meeting);

  Cta& cta_;
  std::vector<Waiter>& woken_;
  std::vector<Meeting> meetings_;
};

}  // namespace kerneq::exec
