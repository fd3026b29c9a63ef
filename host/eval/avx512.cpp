#ifdef __x86_64__

#include "eval/avx512.h"

#include "eval/x86.h"

namespace kerneq::eval {

constexpr Path kAvx512Path = path_of<Avx512>("avx512");

}  // namespace kerneq::eval

#endif
