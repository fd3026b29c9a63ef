// What `kerneq.inline` needs of host/capture, and the profiles of the devices.
#pragma once

#include <nanobind/nanobind.h>

namespace kerneq::python {

void bind_extensions(nanobind::module_& module);

}  // namespace kerneq::python
