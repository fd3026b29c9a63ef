// Shows that the rounds in which a launch was run are as good as any other order of its CTAs.
//
// They are if each wait can be ended only by the writes that did end it, and if all accesses that conflict are ordered.
#pragma once

#include <map>
#include <string>

#include "exec/cta/run.h"
#include "exec/protocol/member.h"

namespace kerneq::exec {

struct Audit {
  std::optional<std::string> doubt;
  /// By CTA: some reads that race. Whether that can change a result shows only when the launch is run with them marked.
  std::map<std::uint64_t, std::vector<Taint>> taints;
};

[[nodiscard]] Audit audit(const Setting& setting, std::span<const Member> members, const Snapshots& snapshots,
                          bool first_round_has_conflicts);

}  // namespace kerneq::exec
