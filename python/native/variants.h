// The changes that a sweep makes to a check file's tensors. Each throws `InputError`.
#pragma once

#include "kerneq/spec.h"

namespace kerneq::python {

void set_type(Spec& spec, std::size_t position, std::string_view type);
void set_offset(Spec& spec, std::size_t position, std::int64_t elements);

}  // namespace kerneq::python
