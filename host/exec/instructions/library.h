// The functions that may be called without a body: the maths library, under libdevice's names.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "exec/instructions/decoder.h"

namespace kerneq::exec {

struct LibraryFunction {
  std::string_view name;  ///< as C names the function on doubles
  /// A letter for each argument: f for a float, i for an int.
  std::string_view arguments;
  std::function<Slot(Emitter&, FloatMode, std::span<const Slot>)> emit;
};

struct LibraryCall {
  const LibraryFunction* function = nullptr;  ///< none if the symbol is not modelled
  Type format = Type::f32;
};

[[nodiscard]] std::span<const LibraryFunction> library_functions();

/// For a symbol such as `__nv_expf`, `__nv_fast_expf` or `__nv_exp`.
[[nodiscard]] LibraryCall find_library_function(std::string_view symbol);

/// The arguments of a `call` of a function with one result, whose `arguments` are as in `LibraryFunction`. None if the
/// call has other operands.
[[nodiscard]] std::optional<std::vector<Slot>> call_sources(Decoder& d, std::string_view arguments, Type format);

}  // namespace kerneq::exec
