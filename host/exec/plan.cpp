#include "exec/plan.h"

#include <fmt/format.h>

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
  if (kernel.cluster && volume(*kernel.cluster) > 1) {
    throw Undecided(fmt::format("{} runs in clusters of several CTAs, which are not modelled", kernel.name));
  }
}

/// Binds one argument to one parameter.
struct Binder {
  const ptx::Variable& parameter;
  std::span<const Tensor> tensors;
  std::function<InputError(std::string_view given)> mismatch;

  [[nodiscard]] unsigned width() const { return 8 * static_cast<unsigned>(parameter.bytes); }
  /// `.b` types, and the byte arrays that hold a half, say nothing of what they hold.
  [[nodiscard]] bool is_untyped() const { return parameter.type.starts_with('b') && parameter.type != "bf16"; }
  [[nodiscard]] std::optional<Type> float_type() const {
    for (const Type type : {Type::f64, Type::f32, Type::f16, Type::bf16}) {
      if (parameter.type == type_name(type)) return type;
    }
    return std::nullopt;
  }

  [[nodiscard]] Parameter pointer(const Value& value, std::string_view given) const {
    if (width() != 64 || float_type()) throw mismatch(given);
    return {.value = value};
  }
  [[nodiscard]] Parameter rounded(Type type, Number value) const {
    const std::uint64_t bits = encode(type, value);
    if (std::isfinite(value) && !std::isfinite(decode(type, bits)))
      throw mismatch(fmt::format("{}, which is too large", value));
    return {.value = {bits}};
  }

  Parameter operator()(const argument::Address& address) const {
    const Tensor& tensor = tensors[address.tensor];
    const std::uint64_t offset = static_cast<std::uint64_t>(address.element) * byte_size(tensor.type);
    return pointer({tensor_address(address.tensor) + offset, {.allocation = Layout::of_tensor(address.tensor)}},
                   "the address of " + tensor.name);
  }
  Parameter operator()(const argument::Null& /*null*/) const { return pointer({}, "the null pointer"); }
  Parameter operator()(const argument::Scalar& scalar) const {
    const Tensor& tensor = tensors[scalar.tensor];
    const bool same_kind = is_untyped() || (float_type() ? float_type() == tensor.type : !is_float(tensor.type));
    if (!same_kind || bit_size(tensor.type) != width()) {
      throw mismatch(fmt::format("the {} scalar {}", type_name(tensor.type), tensor.name));
    }
    return tensor.symbolic() ? Parameter{.scalar = scalar.tensor} : Parameter{.value = {initial_bits(tensor, 0)}};
  }
  Parameter operator()(const argument::Integer& integer) const {
    if (const auto type = float_type()) return rounded(*type, static_cast<Number>(integer.value));
    const auto bits = static_cast<std::uint64_t>(integer.value) & low_mask(width());
    if (static_cast<std::int64_t>(bits) != integer.value && sign_extend(bits, width()) != integer.value) {
      throw mismatch(fmt::format("{}, which does not fit", integer.value));
    }
    return {.value = {bits}};
  }
  Parameter operator()(const argument::Float& number) const {
    if (const auto type = float_type()) return rounded(*type, number.value);
    if (is_untyped() && width() >= 32) return rounded(width() == 32 ? Type::f32 : Type::f64, number.value);
    const bool is_half = is_untyped() && width() == 16;
    throw mismatch(fmt::format("the float {}{}", number.value,
                               is_half ? "; the PTX does not say whether that is f16 or bf16, so pass a scalar" : ""));
  }
};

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
      const std::string wanted = parameter.is_array ? fmt::format("{} bytes", parameter.bytes) : parameter.type;
      return InputError(where,
                        fmt::format("argument {} of {} is {}, and was given {}", i + 1, kernel.name, wanted, given));
    };
    if (parameter.bytes == 0 || parameter.bytes > 8) throw mismatch("a single value");
    parameters.push_back(std::visit(Binder{parameter, tensors, mismatch}, launch.args[i]));
  }
  return parameters;
}

}  // namespace

Plan::Plan(const Launch& launch, std::shared_ptr<const ptx::Kernel> kernel, std::span<const Tensor> tensors,
           std::span<const std::size_t> globals)
    : launch(launch),
      kernel(std::move(kernel)),
      layout(*this->kernel, launch, tensors, globals),
      parameters(bind(launch, *this->kernel, tensors)),
      code(decode_kernel(*this->kernel, launch, layout)) {
  check_block(launch, *this->kernel);
}

}  // namespace kerneq::exec
