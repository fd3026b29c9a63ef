// Checks that the threads of a warp or a warpgroup all execute the same `.aligned` instructions, in the same order.
//
// No thread waits here: the warps of a warpgroup may be far apart, so each is held to what the first of them did.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "exec/cta/context.h"

namespace kerneq::exec {

/// The threads that must execute an instruction if one of them does.
enum class Team : std::uint8_t {
  live_warp,  ///< those of its warp that have not exited
  warp,
  warpgroup,
};

class Teams {
 public:
  explicit Teams(Context& context) : context_(context) {}

  /// The strands execute the present instruction. Those with one `identity` count as the same.
  void note(Team team, Strands strands, std::uint32_t identity);
  /// Call it when every thread has exited.
  void finish();

 private:
  struct Step {
    std::uint32_t identity;
    Site site;
  };
  struct Record {
    std::vector<std::vector<Step>> steps;  ///< by team
    std::vector<std::size_t> done;         ///< by thread
  };

  Context& context_;
  std::array<Record, 3> records_;  ///< by `Team`
};

}  // namespace kerneq::exec
