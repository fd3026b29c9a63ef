#include "variants.h"

#include <algorithm>

#include "base/addresses.h"
#include "base/strides.h"
#include "base/types.h"

namespace kerneq::python {
namespace {

bool is_in_a_struct(const Launch& launch, std::size_t position) {
  const auto points_to_it = [&](const argument::Field& field) {
    const auto* address = std::get_if<argument::Address>(&field.value);
    return address != nullptr && address->tensor == position;
  };
  return std::ranges::any_of(launch.args, [&](const Argument& given) {
    const auto* members = std::get_if<argument::Struct>(&given);
    return members != nullptr && std::ranges::any_of(members->fields, points_to_it);
  });
}

/// A table of pointers holds the addresses that the tensor has now.
void demand_no_pointer_to(const Spec& spec, std::size_t position, std::string_view what) {
  const Tensor& tensor = spec.tensors[position];
  const Number first = element_address(spec.tensors, {position});
  const Number last = element_address(spec.tensors, {position, storage_size(tensor)});
  for (const Tensor& table : spec.tensors) {
    if (!is_float(table.type) && std::ranges::any_of(table.values, [&](Number x) { return x >= first && x <= last; }))
      throw InputError(tensor.where,
                       table.name + " points to " + tensor.name + ", so its " + std::string(what) + " cannot be swept");
  }
}

}  // namespace

void set_type(Spec& spec, std::size_t position, std::string_view type) {
  Tensor& tensor = spec.tensors.at(position);
  const auto holds_it = [&](const Launch& launch) { return is_in_a_struct(launch, position); };
  if (std::ranges::any_of(spec.reference, holds_it) || std::ranges::any_of(spec.candidate, holds_it))
    throw InputError(tensor.where, tensor.name + " is in a struct or a tensor map, so its type cannot be swept");
  demand_no_pointer_to(spec, position, "type");
  for (auto each = Type::f64; each <= Type::e5m2; each = static_cast<Type>(static_cast<int>(each) + 1)) {
    if (type_name(each) == type) tensor.type = each;
  }
  if (type_name(tensor.type) != type) throw InputError(tensor.where, std::string(type) + " is no type");
}

void set_offset(Spec& spec, std::size_t position, std::int64_t elements) {
  constexpr std::int64_t kLargestOffset = 1 << 16;
  Tensor& tensor = spec.tensors.at(position);
  if (elements < 0 || elements > kLargestOffset || tensor.by_value)
    throw InputError(tensor.where, "an offset is from 0 to 65536, and for a tensor");
  if (elements != tensor.offset) demand_no_pointer_to(spec, position, "offset");
  tensor.offset = elements;
}

}  // namespace kerneq::python
