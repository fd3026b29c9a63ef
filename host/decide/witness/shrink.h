// Makes a witness easy to read: as few listed elements as delta debugging (Zeller and Hildebrandt) finds, with plain
// values.
#pragma once

#include <cstdint>
#include <functional>

#include "decide/witness/point.h"

namespace kerneq::witness {

/// `holds` is true of the point before and after. Stops early once `work` is spent.
void shrink(Point& point, const std::function<bool()>& holds, std::uint64_t work);

}  // namespace kerneq::witness
