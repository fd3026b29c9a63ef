#include "check/maths_models.h"

#include "lower/lower.h"
#include "ptx/maths/library.h"

namespace kerneq {

const ptx::Module* MathsModels::load(bool flushes_to_zero) try {
  if (has_failed_) return nullptr;
  if (!modules_.contains(flushes_to_zero)) {
    const lower::Ptx compiled = lower::compile_own_source(
        ptx::maths::model_source(), {flushes_to_zero ? "-ftz=true" : "-ftz=false"}, options_, budget_);
    modules_[flushes_to_zero] = ptx::parse(compiled.text, compiled.name, budget_);
  }
  return &modules_[flushes_to_zero];
} catch (const InputError&) {
  has_failed_ = true;
  warnings_.emplace_back(
      "a kernel may have functions of the maths library inlined, and without a working nvcc only expf is recognised");
  return nullptr;
}

}  // namespace kerneq
