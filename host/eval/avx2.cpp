#ifdef __x86_64__

#include "eval/avx2.h"

#include "eval/x86.h"

namespace kerneq::eval {

constexpr Path kAvx2Path = path_of<Avx2>("avx2");

}  // namespace kerneq::eval

#endif
