// Kernels that Python has made as data: see listing.py.
#pragma once

#include <nanobind/nanobind.h>

#include "kerneq/spec.h"

namespace kerneq::python {

/// `listings` has a `Listing` for some names of sources. Their launches get its code, and read no file.
void use_listings(Spec& spec, const nanobind::dict& listings);

}  // namespace kerneq::python
