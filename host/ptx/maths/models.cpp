#include "ptx/maths/models.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>

#include "ptx/instruction.h"
#include "ptx/link/passes.h"
#include "ptx/maths/library.h"
#include "ptx/maths/meaning.h"
#include "ptx/maths/numbering.h"
#include "term/ops.h"

namespace kerneq::ptx::maths {
namespace {

/// Besides the functions in the table of operators.
constexpr std::string_view kUnary[] = {"exp10", "expm1", "log10", "log1p", "tan", "sinh", "cosh", "erfc", "normcdf"};
constexpr std::string_view kBinary[] = {"pow", "fmod", "atan2"};

/// A model's name is its function's symbol, a separator and anything.
constexpr std::string_view kSeparator = "_as_";

using Literals = absl::flat_hash_set<std::uint64_t>;

/// Without their signs.
Literals float_literals(const std::vector<Instruction>& code) {
  Literals literals;
  for (const Instruction& instruction : code) {
    for (const Operand& operand : instruction.operands) {
      if (operand.kind == Operand::Kind::float32) literals.insert(operand.value & (top_bit(32) - 1));
      if (operand.kind == Operand::Kind::float64) literals.insert(operand.value & (top_bit(64) - 1));
    }
  }
  return literals;
}

std::optional<Model> read_model(const Module& compiled, const Function& entry, Values& values, const Budget& budget) {
  Kernel kernel = inline_calls(compiled, entry, budget);
  forward_parameters(kernel, budget);
  order_blocks(kernel, budget);
  const Numbering numbering = number_values(kernel, Dataflow(kernel, budget), Liveness(kernel, budget), values, budget);

  Model model{.symbol = entry.symbol.substr(0, entry.symbol.find(kSeparator))};
  std::vector<Value> results;
  Substitution parameters;
  for (const Site& site : numbering.sites) {
    const Instruction& instruction = kernel.code[site.position];
    if (site.is_before) continue;
    if (instruction.opcode == Opcode::brev) results.push_back(numbering.sources[site.position][0]);
    if (instruction.opcode == Opcode::ld && instruction.has(Modifier::param) && instruction.type().is_float())
      parameters.try_emplace(site.value);
  }
  if (results.size() != 1 || parameters.size() + 1 != kernel.parameters.size()) return std::nullopt;
  model.result = results[0];
  model.parameters.resize(parameters.size());
  for (const auto& entry_of : parameters) {
    const auto variable = variable_at(values, values[entry_of.first].sources[0]);
    model.parameters.at(std::ranges::find(kernel.parameters, *variable) - kernel.parameters.begin()) = entry_of.first;
  }
  for (const Value part : cone_of(values, model.result, model.parameters)) {
    if (values[part].op == Op::variable) model.scratch = {numbering.first_memory, part};
    if (std::ranges::count(numbering.unset, part) != 0) model.scratch = {part};
  }
  // All else that it depends on must be constant.
  Sources ends = model.parameters;
  ends.insert(ends.end(), model.scratch.begin(), model.scratch.end());
  for (const Value part : cone_of(values, model.result, ends)) {
    if (values[part].op == Op::unknown || values[part].op == Op::variable) return std::nullopt;
  }
  return model;
}

}  // namespace

// The bit reversal only marks the result.
std::string model_source() {
  std::string source = R"(
#include <cuda_fp16.h>
// What hsin and hcos compute with. The header's own overloads win, if it has them.
template <class T> __device__ float __float_simpl_sinf(T) { return 0; }
template <class T> __device__ float __float_simpl_cosf(T) { return 0; }
__device__ void keep(float r, void* to) { asm volatile("{ .reg .b32 t; brev.b32 t, %0; st.b32 [%1], t; }" : : "f"(r), "l"(to)); }
__device__ void keep(double r, void* to) { asm volatile("{ .reg .b64 t; brev.b64 t, %0; st.b64 [%1], t; }" : : "d"(r), "l"(to)); }
)";
  for (const std::string_view type : {"float", "double"}) {
    const std::string_view f = type == "float" ? "f" : "";
    const auto add = [&](std::string_view name, std::string_view form, bool is_binary, const std::string& body) {
      source += fmt::format("extern \"C\" __global__ void __nv_{}{}{}{}({} x, {}void* to) {{ {} }}\n", name, f,
                            kSeparator, form, type, is_binary ? fmt::format("{} y, ", type) : "", body);
    };
    const auto add_unary = [&](std::string_view name) {
      add(name, "call", false, fmt::format("keep({}{}(x), to);", name, f));
    };
    for (const term::Operator& row : term::kOperators) {
      // A root is one instruction.
      if (row.function.ulps != 0 && row.op != term::Op::sqrt) add_unary(row.name);
    }
    std::ranges::for_each(kUnary, add_unary);
    for (const std::string_view name : kBinary) add(name, "call", true, fmt::format("keep({}{}(x, y), to);", name, f));
    for (const std::string_view name : {"sin", "cos"})
      add(name, "pair", false, fmt::format("{} s, c; sincos{}(x, &s, &c); keep({}, to);", type, f, name[0]));
  }
  // hsin and hcos have polynomials of their own, and the loops of fmod come out differently inside another loop.
  return source + R"(
extern "C" __global__ void __nv_sinf_as_half(float x, void* to) { keep(__float_simpl_sinf(x), to); }
extern "C" __global__ void __nv_cosf_as_half(float x, void* to) { keep(__float_simpl_cosf(x), to); }
extern "C" __global__ void __nv_fmod_as_nested(double x, double y, void* to) {
#pragma unroll 1
  for (int i = threadIdx.x; i < 1024; i += blockDim.x) {
    double a = x, b = y;
    asm volatile("mov.b64 %0, %0; mov.b64 %1, %1;" : "+d"(a), "+d"(b));
    keep(fmod(a, b), to);
  }
}
)";
}

bool may_inline_library(const Kernel& kernel) {
  absl::flat_hash_set<RegisterId> literals;
  absl::flat_hash_set<RegisterId> steps;  // of Horner's rule
  const auto is_in = [](const Operand& operand, const auto& set) {
    return operand.kind == Operand::Kind::reg && set.contains(operand.reg);
  };
  const auto is_literal = [&](const Operand& operand) {
    return operand.kind == Operand::Kind::float32 || operand.kind == Operand::Kind::float64 || is_in(operand, literals);
  };
  for (const Instruction& instruction : kernel.code) {
    const std::vector<Operand>& operands = instruction.operands;
    if (instruction.opcode == Opcode::copysign && instruction.type() == float_type(Type::f64))
      return true;  // fmod has no polynomial
    if ((instruction.opcode == Opcode::mov && operands.size() == 2 && is_literal(operands[1])) ||
        (instruction.opcode == Opcode::selp && operands.size() == 4 && is_literal(operands[1]) &&
         is_literal(operands[2])))
      literals.insert(operands[0].reg);
    if (instruction.opcode != Opcode::fma || operands.size() != 4) continue;
    if (is_in(operands[1], steps) || is_in(operands[2], steps)) return true;
    if (is_literal(operands[3]) && operands[3].reg != operands[0].reg) steps.insert(operands[0].reg);
  }
  return false;
}

std::vector<Model> likely_models(const Module& compiled, const Kernel& kernel, Values& values, const Budget& budget) {
  const Literals present = float_literals(kernel.code);
  std::vector<Model> models;
  for (const Function& entry : compiled.functions) {
    const Literals needed = float_literals(entry.code);
    const auto found = std::ranges::count_if(needed, [&](std::uint64_t literal) { return present.contains(literal); });
    if (!entry.is_entry || 2 * found < std::ssize(needed) || found == 0) continue;
    if (auto model = read_model(compiled, entry, values, budget)) models.push_back(std::move(*model));
  }
  return models;
}

std::vector<Value> cone_of(const Values& values, Value root, const Sources& ends) {
  absl::flat_hash_set<Value> seen;
  for (const Value end : ends) seen.insert(end.plain());
  std::vector<Value> cone;
  if (seen.insert(root.plain()).second) cone.push_back(root.plain());
  for (std::size_t at = 0; at < cone.size(); ++at) {
    for (const Value source : values[cone[at]].sources) {
      if (seen.insert(source.plain()).second) cone.push_back(source.plain());
    }
  }
  return cone;
}

}  // namespace kerneq::ptx::maths
