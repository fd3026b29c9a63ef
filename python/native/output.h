// What the package writes just as the program does: SARIF, and the progress line.
#pragma once

#include <nanobind/nanobind.h>

namespace kerneq::python {

void bind_output(nanobind::module_& module);

}  // namespace kerneq::python
