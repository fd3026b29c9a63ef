#include "exec/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/budget.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

void check_block(const Launch& launch, const ptx::Kernel& kernel) {
  const auto refuse = [&](std::string_view need, const Dim3& block) {
    return InputError(launch.where_is("block"),
                      fmt::format("{} was compiled for a block of {} [{}], not [{}]", kernel.name, need,
                                  fmt::join(block, ", "), fmt::join(launch.block, ", ")));
  };
  if (kernel.required_block && *kernel.required_block != launch.block) throw refuse("exactly", *kernel.required_block);
  if (kernel.max_block && volume(launch.block) > volume(*kernel.max_block)) throw refuse("at most", *kernel.max_block);
}

using Part = Parameter::Part;
using Mismatch = std::function<InputError(std::string_view given)>;

/// Binds one value to a parameter, or to a field of one.
struct Binder {
  OperandType wanted;
  unsigned bytes;
  std::span<const Tensor> tensors;
  Mismatch mismatch;

  [[nodiscard]] unsigned width() const { return 8 * bytes; }
  /// `.b` types, and the byte arrays that hold a half, say nothing of what they hold.
  [[nodiscard]] bool is_untyped() const { return wanted.kind == OperandType::Class::bits; }
  [[nodiscard]] std::optional<Type> float_type() const {
    return wanted == ptx::float_type(wanted.format) && !is_fp8(wanted.format) ? std::optional(wanted.format)
                                                                              : std::nullopt;
  }

  [[nodiscard]] Part pointer(const Value& value, std::string_view given) const {
    if (width() != 64 || float_type()) throw mismatch(given);
    return {.value = value};
  }
  [[nodiscard]] Part rounded(Type type, Number value) const {
    const std::uint64_t bits = encode(type, value);
    if (std::isfinite(value) && !std::isfinite(decode(type, bits)))
      throw mismatch(fmt::format("{}, which is too large", value));
    return {.value = {bits}};
  }

  Part operator()(const argument::Address& address) const {
    return pointer({element_address(tensors, address), {.allocation = Layout::of_tensor(address.tensor)}},
                   "the address of " + tensors[address.tensor].name);
  }
  Part operator()(const argument::Null& /*null*/) const { return pointer({}, "the null pointer"); }
  Part operator()(const argument::Scalar& scalar) const {
    const Tensor& tensor = tensors[scalar.tensor];
    const bool same_kind = is_untyped() || (float_type() ? float_type() == tensor.type : !is_float(tensor.type));
    if (!same_kind || bit_size(tensor.type) != width()) {
      throw mismatch(fmt::format("the {} scalar {}", type_name(tensor.type), tensor.name));
    }
    return tensor.symbolic() ? Part{.scalar = scalar.tensor} : Part{.value = {initial_bits(tensor, 0)}};
  }
  Part operator()(const argument::Integer& integer) const {
    if (const auto type = float_type()) return rounded(*type, static_cast<Number>(integer.value));
    const auto bits = static_cast<std::uint64_t>(integer.value) & low_mask(width());
    if (static_cast<std::int64_t>(bits) != integer.value && sign_extend(bits, width()) != integer.value) {
      throw mismatch(fmt::format("{}, which does not fit", integer.value));
    }
    return {.value = {bits}};
  }
  Part operator()(const argument::Float& number) const {
    if (const auto type = float_type()) return rounded(*type, number.value);
    if (is_untyped() && width() >= 32) return rounded(width() == 32 ? Type::f32 : Type::f64, number.value);
    const bool is_half = is_untyped() && width() == 16;
    throw mismatch(fmt::format("the float {}{}", number.value,
                               is_half ? "; the PTX does not say whether that is f16 or bf16, so pass a scalar" : ""));
  }
  Part operator()(const argument::Struct& /*members*/) const { throw mismatch("a struct"); }

  template <class Variant>
  [[nodiscard]] Part bind(const Variant& value, std::uint32_t offset) const {
    Part part = std::visit(*this, value);
    part.offset = offset;
    part.bytes = bytes;
    return part;
  }
};

Parameter bind_struct(const argument::Struct& members, std::uint64_t bytes, std::span<const Tensor> tensors,
                      const Mismatch& mismatch) {
  std::vector<argument::Field> fields = members.fields;
  std::ranges::stable_sort(fields, {}, &argument::Field::offset);
  Parameter parameter;
  std::uint32_t end = 0;
  const auto pad_to = [&](std::uint64_t offset) {
    for (; end < offset; ++end) parameter.parts.push_back({.offset = end, .bytes = 1});
  };
  for (const argument::Field& field : fields) {
    const auto in_field = [&](std::string_view given) {
      return mismatch(fmt::format("a struct whose {} at byte {} is {}", type_name(field.type), field.offset, given));
    };
    if (field.offset < end) throw in_field("inside another field");
    if (std::uint64_t{field.offset} + byte_size(field.type) > bytes) throw in_field("past its end");
    pad_to(field.offset);
    const Binder binder{is_float(field.type) ? float_type(field.type) : kWord, byte_size(field.type), tensors,
                        in_field};
    parameter.parts.push_back(binder.bind(field.value, end));
    end += binder.bytes;
  }
  pad_to(bytes);
  return parameter;
}

std::vector<Parameter> bind(const Launch& launch, const ptx::Kernel& kernel, std::span<const Tensor> tensors) {
  const Location where = launch.where_is("args");
  if (launch.args.size() != kernel.parameters.size()) {
    throw InputError(where, fmt::format("{} takes {} arguments, and args has {}", kernel.name, kernel.parameters.size(),
                                        launch.args.size()));
  }
  std::vector<Parameter> parameters;
  for (std::size_t i = 0; i < launch.args.size(); ++i) {
    const ptx::Variable& parameter = kernel.variables[static_cast<std::size_t>(kernel.parameters[i])];
    const auto mismatch = [&](std::string_view given) {
      const std::string wanted =
          parameter.is_array ? fmt::format("{} bytes", parameter.bytes) : name_of(parameter.type);
      return InputError(where,
                        fmt::format("argument {} of {} is {}, and was given {}", i + 1, kernel.name, wanted, given));
    };
    if (const auto* members = std::get_if<argument::Struct>(&launch.args[i])) {
      parameters.push_back(bind_struct(*members, parameter.bytes, tensors, mismatch));
      continue;
    }
    if (parameter.bytes == 0 || parameter.bytes > 8) throw mismatch("a single value");
    const Binder binder{parameter.type, static_cast<unsigned>(parameter.bytes), tensors, mismatch};
    parameters.push_back({{binder.bind(launch.args[i], 0)}});
  }
  return parameters;
}

}  // namespace

Plan::Plan(const Launch& launch, std::shared_ptr<const ptx::Kernel> kernel,
           const std::shared_ptr<const TensorTable>& table, IsAbsent is_absent, std::span<const std::size_t> globals)
    : launch(launch),
      kernel(std::move(kernel)),
      layout(*this->kernel, launch, table, std::move(is_absent), globals),
      parameters(bind(launch, *this->kernel, table->tensors)),
      code(decode_kernel(*this->kernel, launch, layout)) {
  check_block(launch, *this->kernel);
}

}  // namespace kerneq::exec
