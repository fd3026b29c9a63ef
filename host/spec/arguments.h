// The entries of a launch's `args`: numbers, names, structs and tensor maps.
#pragma once

#include "spec/declarations.h"
#include "spec/document.h"

namespace kerneq::spec {

[[nodiscard]] Argument read_argument(const Value& value, const Declarations& spec);

/// `{ tensor_map = "x", box = [...] }`, in the encoding of base/tensor_map.h.
[[nodiscard]] argument::Struct read_tensor_map(const Value& table, const Declarations& spec);

/// Throws `InputError`.
void validate_argument(const Argument& argument, const Spec& spec, const Location& where);
/// The same for an address in `tensor`, which the message calls `what`.
void validate_address(const argument::Address& address, const Tensor& tensor, std::string_view what,
                      const Location& where);

}  // namespace kerneq::spec
