#include "variants.h"

#include "base/types.h"

namespace kerneq::python {
namespace {

template <class Visit>
void for_each_address(Spec& spec, std::size_t position, Visit visit) {
  const auto look_at = [&](auto& value, bool is_member) {
    auto* address = std::get_if<argument::Address>(&value);
    if (address != nullptr && address->tensor == position) visit(*address, is_member);
  };
  for (std::vector<Launch>* side : {&spec.reference, &spec.candidate}) {
    for (Launch& launch : *side) {
      for (Argument& given : launch.args) {
        look_at(given, false);
        if (auto* members = std::get_if<argument::Struct>(&given)) {
          for (argument::Field& field : members->fields) look_at(field.value, true);
        }
      }
    }
  }
}

}  // namespace

void set_type(Spec& spec, std::size_t position, std::string_view type) {
  Tensor& tensor = spec.tensors.at(position);
  for_each_address(spec, position, [&](const argument::Address& /*address*/, bool is_member) {
    if (is_member)
      throw InputError(tensor.where, tensor.name + " is in a struct or a tensor map, so its type cannot be swept");
  });
  for (auto each = Type::f64; each <= Type::e5m2; each = static_cast<Type>(static_cast<int>(each) + 1)) {
    if (type_name(each) == type) tensor.type = each;
  }
  if (type_name(tensor.type) != type) throw InputError(tensor.where, std::string(type) + " is no type");
}

void set_offset(Spec& spec, std::size_t position, std::int64_t elements) {
  constexpr std::int64_t kLargestOffset = 1 << 16;
  Tensor& tensor = spec.tensors.at(position);
  if (elements == 0) return;
  if (elements < 0 || elements > kLargestOffset || tensor.by_value || !tensor.strides.empty())
    throw InputError(tensor.where, "an offset is from 0 to 65536, for a tensor that has no strides");
  tensor.shape = {tensor.elements() + elements};
  if (tensor.values.size() > 1) tensor.values.insert(tensor.values.begin(), elements, Number{tensor.values.front()});
  for_each_address(spec, position,
                   [&](argument::Address& address, bool /*is_member*/) { address.element += elements; });
}

}  // namespace kerneq::python
