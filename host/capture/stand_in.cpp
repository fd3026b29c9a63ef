#include "capture/stand_in.h"

#include <string_view>

namespace kerneq::capture {
namespace {

constexpr std::string_view kRuntimeSource =
#include "runtime.inc"
    ;
constexpr std::string_view kProgramSource =
#include "program.inc"
    ;
constexpr std::string_view kExtensionSource =
#include "extension.inc"
    ;

}  // namespace

std::string stand_in_source(Host host) {
  return std::string(kRuntimeSource).append(host == Host::program ? kProgramSource : kExtensionSource);
}

}  // namespace kerneq::capture
