#include "run/saving.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/files.h"
#include "ptx/names.h"

namespace kerneq::whole {
namespace {

namespace fs = std::filesystem;

/// More would not fit in a check file.
constexpr std::size_t kMostSavedValues = 1 << 19;

/// JSON's strings are TOML's too.
std::string as_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string as_number(Number value, Type type) {
  if (!is_float(type)) return fmt::format("{:.0f}", value);
  const std::string text =
      type == Type::f64 ? fmt::format("{}", static_cast<double>(value)) : fmt::format("{}", static_cast<float>(value));
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

class Saver {
 public:
  Saver(const Excerpt& excerpt, const Executable& executable, const fs::path& file)
      : excerpt_(excerpt),
        executable_(executable),
        file_(file),
        folder_(fs::weakly_canonical(absolute(file)).parent_path()) {}

  std::vector<std::string> save() {
    std::string text = "# What `kerneq run` saw.\n\n[tensors]\n";
    for (const Tensor& tensor : excerpt_.spec.tensors) text += declaration(tensor);
    for (const auto& [name, schedule] :
         {std::pair("reference", &excerpt_.prepared.reference), std::pair("candidate", &excerpt_.prepared.candidate)}) {
      for (std::size_t i = 0; i < schedule->launches.size(); ++i)
        text += fmt::format("\n[[{}]]\n{}", name, table(schedule->launches[i], schedule->kernels[i]));
    }
    write_file(file_, text);
    return {warnings_.begin(), warnings_.end()};
  }

 private:
  void lose(std::string_view what) { warnings_.insert(fmt::format("{} does not have {}", file_.string(), what)); }

  std::string declaration(Tensor tensor) {
    static const std::map<Role, std::string_view> roles{{Role::in, "in"},
                                                        {Role::out, "out"},
                                                        {Role::inout, "inout"},
                                                        {Role::scratch, "scratch"},
                                                        {Role::consumed, "consumed"}};
    // TOML's integers are signed.
    if (tensor.type == Type::u64 && !tensor.values.empty()) {
      tensor.type = Type::i64;
      for (Number& value : tensor.values) value = decode(Type::i64, encode(Type::u64, value));
    }
    if (tensor.values.size() > kMostSavedValues) {
      lose("the values of " + tensor.name + ", but only their range");
      const auto [least, most] = std::ranges::minmax(std::exchange(tensor.values, {}));
      std::tie(tensor.lower, tensor.upper) = std::pair(Bound{least}, Bound{most});
    }
    std::vector<std::string> values;
    for (const Number value : tensor.values) values.push_back(as_number(value, tensor.type));
    std::string more = values.empty()
                           ? ""
                           : fmt::format(fmt::runtime(values.size() == 1 ? ", fill = {}" : ", values = [{}]"),
                                         fmt::join(values, ", "));
    if (tensor.lower && tensor.upper)
      more += fmt::format(", min = {:.0f}, max = {:.0f}", tensor.lower->value, tensor.upper->value);
    if (!tensor.strides.empty()) more += fmt::format(", strides = [{}]", fmt::join(tensor.strides, ", "));
    if (tensor.may_be_minus_inf) more += ", may_be_minus_inf = true";
    return fmt::format("{} = {{ type = \"{}\", shape = [{}], role = \"{}\"{} }}\n", tensor.name, type_name(tensor.type),
                       fmt::join(tensor.shape, ", "), roles.at(tensor.role), more);
  }

  [[nodiscard]] std::string value_of(const argument::Field& field) const {
    if (const auto* address = std::get_if<argument::Address>(&field.value)) {
      const std::string& name = excerpt_.spec.tensors[address->tensor].name;
      return as_string(address->element == 0 ? name : fmt::format("{} + {}", name, address->element));
    }
    return std::to_string(sign_extend(std::get<argument::Integer>(field.value).value, bit_size(field.type)));
  }

  [[nodiscard]] std::string argument_for(const argument::Struct& bytes, const ptx::Variable& parameter) const {
    if (const argument::Field& only = bytes.fields.front(); bytes.fields.size() == 1 && !parameter.is_array) {
      const auto* integer = std::get_if<argument::Integer>(&only.value);
      const Type type = parameter.type.format;
      return integer != nullptr && parameter.type.is_float() ? as_number(decode(type, integer->value), type)
                                                             : value_of(only);
    }
    std::vector<std::string> members;
    for (const argument::Field& field : bytes.fields) {
      const bool is_address = std::holds_alternative<argument::Address>(field.value);
      members.push_back(
          fmt::format("{{ {} = {} }}", is_address ? "ptr" : fmt::format("i{}", bit_size(field.type)), value_of(field)));
    }
    return fmt::format("{{ struct = [{}] }}", fmt::join(members, ", "));
  }

  [[nodiscard]] std::string from_here(const fs::path& path) const { return fs::proximate(path, folder_); }

  /// Paths in them are relative to the check file.
  [[nodiscard]] std::vector<std::string> flags_of(const lower::Unit& unit) const {
    std::vector<std::string> flags;
    bool is_path = false;
    for (const std::string& flag : unit.way.flags) {
      const std::size_t start = flag.size() > 2 && flag.starts_with("-I") ? 2 : 0;
      const bool has_path =
          std::exchange(is_path, flag == "-I" || flag == "-isystem" || flag == "-include") || start > 0;
      flags.push_back(as_string(
          has_path && flag[start] != '/' ? flag.substr(0, start) + from_here(unit.folder / flag.substr(start)) : flag));
    }
    return flags;
  }

  std::string own_kernel(const Launch& launch, const std::string& ptx) {
    const auto [known, is_new] =
        own_files_.try_emplace(ptx, fmt::format("{}.{}.ptx", file_.stem().string(), own_files_.size() + 1));
    if (is_new) write_file(folder_ / known->second, ptx);
    return fmt::format("source = {}\nkernel = {}\n", as_string(known->second), as_string(launch.kernel));
  }

  [[nodiscard]] std::string users_kernel(const Launch& launch, const exec::Linked& linked) const {
    const auto has_the_name = [&](const ptx::Function& each) {
      return each.is_entry && ptx::function_name(each.symbol) == linked.kernel->name;
    };
    const bool is_unique =
        std::ranges::count_if(executable_.library(linked.module).module.functions, has_the_name) == 1;
    const std::vector<std::string> flags = flags_of(executable_.unit(linked.module));
    return fmt::format("source = {}\nkernel = {}\narch = {}\n{}{}", as_string(from_here(launch.source)),
                       as_string(is_unique ? linked.kernel->name : launch.kernel), as_string(launch.arch),
                       launch.device.empty() ? "" : "device = " + as_string(launch.device) + "\n",
                       flags.empty() ? "" : fmt::format("flags = [{}]\n", fmt::join(flags, ", ")));
  }

  std::string table(const Launch& launch, const exec::Linked& linked) {
    const auto own = excerpt_.texts.find(linked.kernel.get());
    std::string text = own != excerpt_.texts.end() ? own_kernel(launch, *own->second) : users_kernel(launch, linked);
    text += fmt::format("grid = [{}]\nblock = [{}]\n", fmt::join(launch.grid, ", "), fmt::join(launch.block, ", "));
    if (launch.shared != 0) text += fmt::format("shared = {}\n", launch.shared);
    if (launch.cluster) text += fmt::format("cluster = [{}]\n", fmt::join(*launch.cluster, ", "));
    if (launch.cooperative) text += "cooperative = true\n";
    if (launch.programmatic) text += "programmatic = true\n";
    std::vector<std::string> arguments;
    for (std::size_t i = 0; i < launch.args.size(); ++i) {
      const ptx::Variable& parameter = linked.kernel->variables[static_cast<std::size_t>(linked.kernel->parameters[i])];
      arguments.push_back(argument_for(std::get<argument::Struct>(launch.args[i]), parameter));
    }
    if (!linked.queueing.unordered.empty()) lose("streams: its launches run one after another");
    if (!linked.variables.empty()) lose("what the program puts in __device__ and __constant__ variables");
    for (std::size_t i = 0; i < excerpt_.spec.tensors.size(); ++i) {
      if (linked.is_absent(i)) lose("the lifetimes of allocations");
    }
    return text + fmt::format("args = [{}]\n", fmt::join(arguments, ", "));
  }

  const Excerpt& excerpt_;
  const Executable& executable_;
  const fs::path& file_;
  fs::path folder_;
  std::map<std::string, std::string> own_files_;  ///< by their text
  std::set<std::string> warnings_;
};

}  // namespace

std::vector<std::string> save(const Excerpt& excerpt, const Executable& executable, const fs::path& file) {
  return Saver(excerpt, executable, file).save();
}

}  // namespace kerneq::whole
