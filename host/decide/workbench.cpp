#include "decide/workbench.h"

namespace kerneq::decide {

Tally Workbench::total() const {
  Tally all = tally;
  all.modular_multiplications += screening.modular_multiplications;
  return all;
}

void Workbench::count(const Fingerprints& fingerprints) {
  tally.modular_multiplications += fingerprints.modular_multiplications();
}

}  // namespace kerneq::decide
