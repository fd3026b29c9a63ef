// A check that a test puts together, in a folder of its own. The folder stays only if `keep` is called.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "generated/assembly.h"
#include "kerneq/check.h"
#include "lower/ptxas.h"

namespace kerneq::testing {

class Trial {
 public:
  Trial() {
    std::string name = std::filesystem::temp_directory_path() / "kerneq-trial-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    folder_ = name;
    spec.file = folder_ / "check.toml";
  }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() {
    std::error_code ignored;
    if (!kept_) std::filesystem::remove_all(folder_, ignored);
  }

  /// The reference is valid until the next call.
  Tensor& tensor(std::string name, Type type, Role role, std::int64_t elements) {
    return spec.tensors.emplace_back(Tensor{.name = std::move(name), .type = type, .shape = {elements}, .role = role});
  }
  /// An empty table gets one element, since no tensor is empty.
  template <class Value>
  void table(std::string name, Type type, std::vector<Value> values) {
    if (values.empty()) values.emplace_back();
    tensor(std::move(name), type, Role::in, std::ssize(values)).values.assign(values.begin(), values.end());
  }
  [[nodiscard]] const Tensor& tensor(std::string_view name) const {
    for (const Tensor& tensor : spec.tensors) {
      if (tensor.name == name) return tensor;
    }
    throw std::out_of_range(std::string(name));
  }

  /// The kernel is given the address of every tensor that there is so far.
  void launch(Side side, const Assembly& body, Dim3 grid, Dim3 block) {
    Launch launch{.source = folder_ / "kernels.ptx",
                  .kernel = fmt::format("kernel{}", spec.reference.size() + spec.candidate.size()),
                  .grid = grid,
                  .block = block};
    std::string parameters;
    std::string prologue;
    for (const Tensor& tensor : spec.tensors) {
      parameters += fmt::format("{}.param .u64 {}_", launch.args.empty() ? "" : ", ", tensor.name);
      prologue += fmt::format("  .reg .b64 %{0};\n  ld.param.u64 %{0}, [{0}_];\n", tensor.name);
      launch.args.emplace_back(argument::Address{launch.args.size()});
    }
    ptx_ += fmt::format("\n.visible .entry {}({})\n{{\n{}{}{}  ret;\n}}\n", launch.kernel, parameters,
                        body.declarations(), prologue, body.code());
    std::ofstream(launch.source) << ptx_;
    (side == Side::reference ? spec.reference : spec.candidate).push_back(std::move(launch));
  }
  void launch(Side side, const Assembly& body, std::uint32_t ctas, std::uint32_t threads) {
    launch(side, body, Dim3{ctas, 1, 1}, Dim3{threads, 1, 1});
  }

  /// Writes the check file, and returns a message for a failed test: where that file is, and the report.
  std::string keep(const Report& report) {
    kept_ = true;
    std::ofstream file(spec.file);
    file << "[tensors]\n";
    for (const Tensor& tensor : spec.tensors) file << toml(tensor);
    for (const Launch& launch : spec.reference) file << "\n[[reference]]\n" << toml(launch);
    for (const Launch& launch : spec.candidate) file << "\n[[candidate]]\n" << toml(launch);
    return fmt::format("kerneq check {}\n{}", spec.file.string(), to_text(spec, report));
  }

  Spec spec;

 private:
  static std::string toml(Number value) {
    return value == std::floor(value) && std::fabs(value) <= 0x1p63L ? fmt::format("{:.0f}", value)
                                                                     : fmt::format("{}", static_cast<double>(value));
  }
  static std::string toml(const Tensor& tensor) {
    constexpr std::array kTypes{"f64", "f32", "f16", "bf16", "i64",  "i32",  "i16", "i8",
                                "u64", "u32", "u16", "u8",   "bool", "e4m3", "e5m2"};
    constexpr std::array kRoles{"in", "out", "inout", "scratch", "consumed"};
    std::string text = fmt::format(R"({} = {{ type = "{}", shape = [{}], role = "{}")", tensor.name,
                                   kTypes.at(static_cast<std::size_t>(tensor.type)), fmt::join(tensor.shape, ", "),
                                   kRoles.at(static_cast<std::size_t>(tensor.role)));
    if (tensor.lower) text += ", min = " + toml(tensor.lower->value);
    if (tensor.upper) text += ", max = " + toml(tensor.upper->value);
    if (tensor.may_be_minus_inf) text += ", may_be_minus_inf = true";
    if (tensor.may_be_nan) text += ", may_be_nan = true";
    std::vector<std::string> values;
    values.reserve(tensor.values.size());
    for (const Number value : tensor.values) values.push_back(toml(value));
    if (values.size() == 1) text += ", fill = " + values.front();
    if (values.size() > 1) text += fmt::format(", values = [{}]", fmt::join(values, ", "));
    return text + " }\n";
  }
  [[nodiscard]] std::string toml(const Launch& launch) const {
    std::vector<std::string> args;
    for (const Argument& arg : launch.args) {
      const auto* address = std::get_if<argument::Address>(&arg);
      args.push_back(address != nullptr
                         ? fmt::format("\"{} + {}\"", spec.tensors[address->tensor].name, address->element)
                         : std::to_string(std::get<argument::Integer>(arg).value));
    }
    return fmt::format("source = \"{}\"\nkernel = \"{}\"\nflags = [{}]\ngrid = [{}]\nblock = [{}]\nargs = [{}]\n",
                       launch.source.lexically_proximate(folder_).string(), launch.kernel,
                       launch.flags.empty() ? "" : fmt::format("\"{}\"", fmt::join(launch.flags, "\", \"")),
                       fmt::join(launch.grid, ", "), fmt::join(launch.block, ", "), fmt::join(args, ", "));
  }

  std::filesystem::path folder_;
  std::string ptx_ = std::string(lower::kModelMark) + ".version 8.3\n.target sm_90\n.address_size 64\n";
  bool kept_ = false;
};

/// One thread, since tests run side by side; and a limit that only a check that has gone wrong reaches.
inline Options trial_options() { return {.backend = Backend::cpu, .threads = 1, .timeout = 20}; }

}  // namespace kerneq::testing
