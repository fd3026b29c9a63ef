// Binds all that runs apart. The interpreter's other threads go on meanwhile, and Ctrl-C ends the work.
#pragma once

#include <nanobind/nanobind.h>

namespace kerneq::python {

void bind_running(nanobind::module_& module);

}  // namespace kerneq::python
