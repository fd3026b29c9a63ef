#include "capture/signature.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <memory>

#include "base/budget.h"
#include "capture/protocol.h"
#include "exec/grid/contents.h"
#include "exec/memory/layout.h"

namespace kerneq::capture {
namespace {

std::optional<Type> type_named(const std::string& name) {
  static const std::map<std::string, Type> types{{"double", Type::f64},
                                                 {"float", Type::f32},
                                                 {"__half", Type::f16},
                                                 {"__nv_bfloat16", Type::bf16},
                                                 {"cutlass::half_t", Type::f16},
                                                 {"cutlass::bfloat16_t", Type::bf16},
                                                 {"long", Type::i64},
                                                 {"long long", Type::i64},
                                                 {"unsigned long", Type::u64},
                                                 {"unsigned long long", Type::u64},
                                                 {"int", Type::i32},
                                                 {"unsigned int", Type::u32},
                                                 {"short", Type::i16},
                                                 {"unsigned short", Type::u16},
                                                 {"signed char", Type::i8},
                                                 {"char", Type::i8},
                                                 {"unsigned char", Type::u8},
                                                 {"bool", Type::boolean}};
  const auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

/// One argument, as one parameter.
struct Passing {
  const Launch& call;
  std::size_t position;
  const std::string& wanted;
  std::span<const Tensor> tensors;

  [[noreturn]] void refuse(const std::string& given) const {
    throw InputError(call.where_is("args"), fmt::format("argument {} of {} is {}, and was given {}", position + 1,
                                                        call.function, wanted, given));
  }
  [[nodiscard]] Type type(const std::string& given) const {
    if (const auto named = type_named(wanted)) return *named;
    refuse(wanted.ends_with('*') ? given : given + "; only numbers and pointers can be passed");
  }

  [[nodiscard]] std::uint64_t pointer(std::uint64_t address, const std::string& given) const {
    if (!wanted.ends_with('*')) refuse(given);
    return address;
  }
  [[nodiscard]] std::uint64_t number(Number value, bool is_integer) const {
    const std::string given = is_integer ? fmt::format("{:.0f}", value) : fmt::format("the float {}", value);
    const Type as = type(given);
    if (is_float(as)) {
      if (std::isfinite(value) && !std::isfinite(decode(as, encode(as, value)))) refuse(given + ", which is too large");
      return encode(as, value);
    }
    if (!is_integer) refuse(given);
    if (value < lowest(as) || value > highest(as)) refuse(given + ", which does not fit");
    return value < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value)) : static_cast<std::uint64_t>(value);
  }

  std::uint64_t operator()(const argument::Address& address) const {
    return pointer(element_address(tensors, address), "the address of " + tensors[address.tensor].name);
  }
  std::uint64_t operator()(const argument::Null& /*null*/) const { return pointer(0, "the null pointer"); }
  std::uint64_t operator()(const argument::Integer& integer) const { return number(integer.value, true); }
  std::uint64_t operator()(const argument::Float& real) const { return number(real.value, false); }
  std::uint64_t operator()(const argument::Struct& /*members*/) const { refuse("a struct"); }
  std::uint64_t operator()(const argument::Scalar& scalar) const {
    const Tensor& tensor = tensors[scalar.tensor];
    if (!tensor.symbolic()) return number(decode(tensor.type, exec::initial_bits(tensor, 0)), !is_float(tensor.type));
    throw Undecided(fmt::format("{}: the scalar {} is symbolic, and host code runs on numbers; pass one, or a tensor",
                                call.where_is("args").str(), tensor.name));
  }
};

}  // namespace

std::vector<std::string> parameter_types(const std::string& symbol) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free);
  const std::string text = demangled ? demangled.get() : "";
  std::vector<std::string> types;
  if (!text.ends_with(')')) return types;
  std::size_t end = text.size() - 1;
  for (std::size_t at = end, depth = 1; depth > 0 && at-- > 0;) {
    if (text[at] == ')' || text[at] == '>') ++depth;
    if (text[at] == '(' || text[at] == '<') --depth;
    if (depth > 1 || (depth == 1 && text[at] != ',')) continue;
    if (end > at + 1) types.emplace_back(absl::StripAsciiWhitespace(text.substr(at + 1, end - at - 1)));
    end = at;
  }
  std::ranges::reverse(types);
  return types;
}

std::optional<Type> pointee(std::string type) {
  if (!type.ends_with('*')) return std::nullopt;
  type.pop_back();
  static const std::map<std::string, Type> others{{"float2", Type::f32},         {"float3", Type::f32},
                                                  {"float4", Type::f32},         {"double2", Type::f64},
                                                  {"__half2", Type::f16},        {"__nv_bfloat162", Type::bf16},
                                                  {"__nv_fp8_e4m3", Type::e4m3}, {"__nv_fp8_e5m2", Type::e5m2}};
  absl::StrReplaceAll({{" const", ""}, {" volatile", ""}}, &type);
  return others.contains(type) ? others.at(type) : type_named(type);
}

void check_arguments(const Launch& call, std::span<const std::string> types, std::span<const Tensor> tensors) {
  if (types.size() != call.args.size()) {
    throw InputError(call.where_is("args"), fmt::format("{} takes {} arguments, and args has {}", call.function,
                                                        types.size(), call.args.size()));
  }
  for (std::size_t i = 0; i < types.size(); ++i) {
    const Passing passing{call, i, types[i], tensors};
    const auto* scalar = std::get_if<argument::Scalar>(&call.args[i]);
    if (scalar != nullptr && tensors[scalar->tensor].symbolic()) {
      static_cast<void>(passing.type("the scalar " + tensors[scalar->tensor].name));
    } else {
      std::visit(passing, call.args[i]);
    }
  }
}

std::vector<std::uint64_t> pack_arguments(const Launch& call, const std::string& symbol,
                                          std::span<const Tensor> tensors) {
  const std::vector<std::string> types = parameter_types(symbol);
  check_arguments(call, types, tensors);
  std::vector<std::uint64_t> numbers;
  std::size_t floats = 0;
  for (std::size_t i = 0; i < types.size(); ++i) {
    // A half is a struct around an integer.
    const std::uint64_t in_float_register = types[i] == "float" || types[i] == "double" ? 1 : 0;
    floats += in_float_register;
    numbers.insert(numbers.end(), {in_float_register, std::visit(Passing{call, i, types[i], tensors}, call.args[i])});
  }
  if (floats > kMostFloatArguments || types.size() - floats > kMostOtherArguments) {
    throw InputError(call.where_is("args"),
                     fmt::format("a host function may take at most {} floats and {} other arguments",
                                 kMostFloatArguments, kMostOtherArguments));
  }
  return numbers;
}

}  // namespace kerneq::capture
