#ifdef __x86_64__

#include "eval/avx2.h"

#include "eval/x86.h"

namespace kerneq::eval {

void run_avx2(const Frame& frame, const Instruction* first, const Instruction* last) {
  Interpreter<Avx2>(frame, kBlock).run(first, last);
}

}  // namespace kerneq::eval

#endif
