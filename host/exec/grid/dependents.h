// Programmatic dependent launches (PTX ISA, "griddepcontrol").
//
// A dependent may start while the launch before it in its stream still runs. Its *early part* is all that it can do if
// `griddepcontrol.wait` never returns. That is run on its own, for its footprint. Only if it meets the footprint of a
// launch that it may overlap are the two made rivals (rivals.h); otherwise the program is as good as a serial one.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "exec/cta/run.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {

/// Ends each CTA once it can do no more without its wait. Sets `holds_back` if one gets there without having let the
/// next launch start.
[[nodiscard]] Overlay until_dependency(std::atomic<bool>& holds_back);
/// Ends the wait as late as can be, and from then on no read races with a write of the launches that it is for.
[[nodiscard]] Overlay with_late_dependency(std::function<bool(std::uint32_t launch)> is_awaited);

class Dependents {
 public:
  void add_launch(std::uint64_t stream, bool is_programmatic);
  [[nodiscard]] bool is_dependent(std::uint32_t launch) const { return launches_[launch].prerequisite.has_value(); }

  /// Takes the early part of a launch, and returns the launches that it may overlap and that it meets. `earlier` has
  /// their templates, in the order of the launches.
  [[nodiscard]] std::vector<std::uint32_t> meetings(const Setting& setting, std::span<const Template* const> early,
                                                    bool holds_back,
                                                    std::span<const std::unique_ptr<Template>> earlier);

 private:
  struct Queued {
    std::optional<std::uint32_t> prerequisite;
    bool holds_back = false;  ///< whether its prerequisite has ended when the next launch starts
  };

  std::vector<Queued> launches_;
  std::map<std::uint64_t, std::uint32_t> latest_;  ///< by stream
};

}  // namespace kerneq::exec
