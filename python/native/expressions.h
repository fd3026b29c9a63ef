// The check file's language of expressions, for the ranges, conditions and rules of a sweep.
#pragma once

#include <nanobind/nanobind.h>

namespace kerneq::python {

void bind_expressions(nanobind::module_& module);

}  // namespace kerneq::python
