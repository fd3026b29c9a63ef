#ifdef __x86_64__

#include "bare_loop.h"
#include "eval/avx512.h"

namespace kerneq::eval {

void bare_loop_avx512(const std::uint32_t* parameters, DotProduct& dot) { bare_loop<Avx512>(parameters, dot); }

}  // namespace kerneq::eval

#endif
