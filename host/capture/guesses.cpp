#include "capture/guesses.h"

#include <cmath>
#include <map>

#include "base/tensor_map.h"
#include "base/types.h"
#include "capture/protocol.h"
#include "capture/transfers.h"

namespace kerneq::capture {

std::vector<std::pair<std::uint64_t, Type>> mapped_types(std::string_view parameter) {
  using Element = TensorMap::Element;
  static const std::map<Element, Type> types{{Element::f16, Type::f16},  {Element::bf16, Type::bf16},
                                             {Element::f32, Type::f32},  {Element::f32_ftz, Type::f32},
                                             {Element::tf32, Type::f32}, {Element::tf32_ftz, Type::f32},
                                             {Element::f64, Type::f64}};
  std::vector<std::pair<std::uint64_t, Type>> found;
  for (std::size_t at = 0; at + sizeof(TensorMap) <= parameter.size(); at += alignof(TensorMap)) {
    TensorMap map;
    parameter.copy(reinterpret_cast<char*>(&map), sizeof map, at);
    if (map.seal == TensorMap::kSeal && types.contains(map.element))
      found.emplace_back(map.address, types.at(map.element));
  }
  return found;
}

std::optional<Type> float_type_of(std::string_view bytes) {
  constexpr int kMostOrdinaryExponent = 48;
  bytes = bytes.substr(0, kSampledBytes);
  for (const Type type : {Type::f32, Type::f64}) {
    std::size_t ordinary = 0;
    std::size_t others = 0;
    for (std::size_t at = 0; at + byte_size(type) <= bytes.size(); at += byte_size(type)) {
      const Number value = decode(type, word_in(bytes, at, byte_size(type)));
      if (value != 0 && !std::isinf(value)) ++(std::abs(std::logb(value)) <= kMostOrdinaryExponent ? ordinary : others);
    }
    if (ordinary > 0 && others == 0) return type;
  }
  return std::nullopt;
}

}  // namespace kerneq::capture
