// What a build without nvcc has in place of the CUDA back end.
#include "device.h"

namespace kerneq::device {

std::optional<std::string> obstacle() { return "this kerneq was built without nvcc"; }

std::vector<std::uint32_t> run(const eval::Tape& /*tape*/, const eval::Lanes& /*lanes*/,
                               const eval::Instances& /*instances*/, const Limits& /*limits*/) {
  throw Failure(obstacle().value());
}

}  // namespace kerneq::device
