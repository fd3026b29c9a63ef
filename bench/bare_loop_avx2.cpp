#ifdef __x86_64__

#include "bare_loop.h"
#include "eval/avx2.h"

namespace kerneq::eval {

void bare_loop_avx2(const std::uint32_t* parameters, DotProduct& dot) { bare_loop<Avx2>(parameters, dot); }

}  // namespace kerneq::eval

#endif
