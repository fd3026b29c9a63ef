#include "decide/workbench.h"

namespace kerneq::decide {

Tally Workbench::total() const {
  Tally all = tally;
  all.add({.modular_multiplications = screening.modular_multiplications, .used_cuda = screening.used_cuda});
  return all;
}

void Workbench::count(const Fingerprints& fingerprints) {
  tally.modular_multiplications += fingerprints.modular_multiplications();
  tally.used_cuda |= fingerprints.backend() == Backend::cuda;
}

}  // namespace kerneq::decide
