#include "spec/launches.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/devices.h"
#include "base/suggest.h"
#include "spec/arguments.h"
#include "spec/expression.h"
#include "spec/python.h"

namespace kerneq::spec {
namespace {

// The limits are those of the CUDA C++ Programming Guide, "Technical Specifications per Compute Capability".
constexpr Dim3 kMaxGrid{0x7fffffff, 65535, 65535};
constexpr Dim3 kMaxBlock{1024, 1024, 64};
constexpr Dim3 kMaxCluster{16, 16, 16};

void check_extent(std::int64_t extent, const std::string& key, std::size_t axis, const Location& where) {
  const std::int64_t limit = (key == "grid" ? kMaxGrid : key == "cluster" ? kMaxCluster : kMaxBlock).at(axis);
  if (extent >= 1 && extent <= limit) return;
  throw InputError(where, fmt::format("the launch is impossible: {}.{} is {}, and must be 1 to {}", key, "xyz"[axis],
                                      extent, limit));
}

void check_shared(std::int64_t bytes, std::int64_t limit, const Location& where) {
  if (bytes >= 0 && bytes <= limit) return;
  throw InputError(where,
                   fmt::format("the launch is impossible: shared is {} bytes, and must be 0 to {}", bytes, limit));
}

Dim3 read_dimensions(const Value& list, const Shape& shape) {
  const std::vector<Value>& items = list.as_array();
  if (items.empty() || items.size() > 3) {
    list.fail(fmt::format("{} has {} entries, and takes one to three", list.key, items.size()));
  }
  Dim3 dimensions{1, 1, 1};
  for (std::size_t axis = 0; axis < items.size(); ++axis) {
    const std::int64_t extent = items[axis].as_integer(shape);
    check_extent(extent, list.key, axis, items[axis].where());
    dimensions.at(axis) = static_cast<std::uint32_t>(extent);
  }
  return dimensions;
}

bool read_switch(const Value& table, std::string_view key) {
  const Value* given = table.find(key);
  if (given != nullptr && given->kind != Value::Kind::boolean) given->mismatch("true or false");
  return given != nullptr && given->number != 0;
}

void read_configuration(const Value& table, const std::string& owner, const Shape& shape, Launch& launch) {
  launch.kernel = table.require("kernel", owner).as_string();
  launch.grid = read_dimensions(table.require("grid", owner), shape);
  launch.block = read_dimensions(table.require("block", owner), shape);
  if (const Value* cluster = table.find("cluster")) launch.cluster = read_dimensions(*cluster, shape);
  if (const Value* shared = table.find("shared")) {
    const std::int64_t bytes = shared->as_integer(shape);
    check_shared(bytes, kMostSharedBytes, shared->where());
    launch.shared = static_cast<std::uint32_t>(bytes);
  }
  launch.cooperative = read_switch(table, "cooperative");
  launch.programmatic = read_switch(table, "programmatic");
}

std::string read_function(const Value& function, const Value& table) {
  for (const char* key : {"kernel", "grid", "block", "cluster", "shared", "cooperative", "programmatic"}) {
    if (const Value* given = table.find(key)) {
      given->fail(fmt::format("{} does not go with function, which makes its own launches", key));
    }
  }
  if (function.as_string().empty()) function.fail("the function's name is empty");
  return function.text;
}

void validate_function(const Launch& launch, std::string_view extension) {
  const Location where = launch.where_is("function");
  if (extension == ".ptx") throw InputError(where, "a host function needs a .cu source, or a .py one");
  if (!launch.kernel.empty()) throw InputError(where, "a launch cannot have both a kernel and a function");
  // The name may be pasted into C++, where it must be no more than a name.
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) ||
           std::string_view("_:<>, -*").find(c) != std::string::npos;
  };
  const std::string_view name = launch.function;
  const std::string_view plain = name.substr(0, name.find('<'));
  if (!std::ranges::all_of(name, is_allowed) || plain.find_first_of(">, -*") != std::string::npos) {
    throw InputError(where, in_quotes(name) + " is no function's name, such as \"run\" or \"ns::run<float, 64>\"");
  }
}

/// "rtx4090" and "NVIDIA GeForce RTX 4090" are the RTX 4090 too.
const DeviceProfile& device_named(const std::string& name, const Location& where) {
  const auto plain = [](const std::string& text) {
    return absl::StrReplaceAll(absl::AsciiStrToLower(text),
                               {{"nvidia", ""}, {"geforce", ""}, {" ", ""}, {"-", ""}, {"_", ""}});
  };
  std::vector<std::string> known;
  for (const DeviceProfile& profile : kDeviceProfiles) {
    if (plain(name) == plain(profile.name) || plain(name) == plain(profile.product)) return profile;
    known.emplace_back(profile.name);
  }
  throw InputError(where, fmt::format("there is no profile of a device {}, only of {}{}", in_quotes(name),
                                      absl::StrJoin(known, ", "), did_you_mean(absl::AsciiStrToUpper(name), known)));
}

void read_compiler_options(const Value& table, const Shape& shape, Launch& launch) {
  const Value* arch = table.find("arch");
  if (arch != nullptr) launch.arch = absl::AsciiStrToLower(arch->as_string());
  if (const Value* device = table.find("device")) {
    const DeviceProfile& profile = device_named(device->as_string(), device->where());
    launch.device = profile.name;
    if (arch == nullptr) launch.arch = fmt::format("sm_{}", profile.capability);
  }
  if (const Value* flags = table.find("flags")) {
    for (const Value& flag : flags->as_array()) launch.flags.push_back(flag.as_string());
  }
  if (const Value* defines = table.find("defines")) {
    for (const Value& define : defines->as_table()) {
      if (define.kind != Value::Kind::integer && define.kind != Value::Kind::string) {
        define.fail(fmt::format("the define {} is not an integer; give it in flags, as \"-DNAME=VALUE\"",
                                in_quotes(define.key)));
      }
      launch.defines[define.key] = define.as_integer(shape);
    }
  }
}

/// 90 for "sm_90" and "sm_90a".
int capability(const Launch& launch) {
  const std::string_view arch = launch.arch;
  if (int number = 0; arch.starts_with("sm_")) {
    const std::string_view suffix(std::from_chars(arch.data() + 3, arch.end(), number).ptr, arch.end());
    if (number >= 10 && (suffix.empty() || suffix == "a" || suffix == "f")) return number;
  }
  throw InputError(launch.where_is("arch"), in_quotes(arch) + " is no architecture, such as \"sm_80\" or \"sm_90a\"");
}

int device_capability(const Launch& launch) {
  const int target = capability(launch);
  if (launch.device.empty()) return target;
  const DeviceProfile& profile = device_named(launch.device, launch.where_is("device"));
  if (launch.device != profile.name)
    throw InputError(launch.where_is("device"), "the device's name must be spelt " + in_quotes(profile.name));
  if (!profile.runs(target, launch.arch.substr(launch.arch.find_last_of("0123456789") + 1))) {
    throw InputError(launch.where_is("arch"), fmt::format("an NVIDIA {} is sm_{}, and cannot run code for {}",
                                                          profile.name, profile.capability, launch.arch));
  }
  return profile.capability;
}

}  // namespace

void settle_target(Launch& launch) {
  if (!launch.device.empty()) {
    const DeviceProfile& profile = device_named(launch.device, launch.where_is("device"));
    launch.device = profile.name;
    if (launch.arch.empty()) launch.arch = fmt::format("sm_{}", profile.capability);
  }
  if (launch.arch.empty()) launch.arch = Launch().arch;
  (void)device_capability(launch);
}

Launch read_launch(const Value& table, const Declarations& spec) {
  const std::string owner = "[[" + table.key + "]]";
  const Value* source = table.find("source");
  if (source != nullptr && is_python(source->as_string())) {
    check_python_keys(table, owner, spec);
  } else {
    table.allow_keys({"source", "kernel", "function", "arch", "defines", "flags", "grid", "block", "cluster", "shared",
                      "args", "externs", "device", "cooperative", "programmatic"},
                     owner);
  }
  Launch launch{.source = spec.file.parent_path() / table.require("source", owner).as_string(), .where = table.where()};
  for (const Value& item : table.items) launch.key_lines[item.key] = item.line;
  read_compiler_options(table, spec.shape, launch);
  if (const Value* externs = table.find("externs")) {
    for (const Value& meaning : externs->as_table()) launch.externs[meaning.key] = meaning.as_string();
  }
  if (const Value* function = table.find("function")) {
    launch.function = read_function(*function, table);
  } else {
    read_configuration(table, owner, spec.shape, launch);
  }
  if (const Value* args = table.find("args")) {
    for (const Value& item : args->as_array()) launch.args.push_back(read_argument(item, spec));
  }
  return launch;
}

void validate_launch(const Launch& launch, const Spec& spec) {
  const std::string extension = absl::AsciiStrToLower(launch.source.extension().string());
  if (is_python(launch.source)) validate_python_arguments(launch);
  constexpr std::array kOfFunctions{".cpp", ".cc", ".cxx", ".c", ".h", ".hh", ".hpp", ".hxx", ".cuh"};
  const bool has_functions = !launch.function.empty() && std::ranges::count(kOfFunctions, extension) > 0;
  if (extension != ".cu" && extension != ".ptx" && extension != ".py" && !has_functions) {
    throw InputError(launch.where_is("source"), fmt::format("the source {} is not a .cu, .ptx or .py file",
                                                            in_quotes(launch.source.filename().string())));
  }
  if (!launch.function.empty()) {
    validate_function(launch, extension);
  } else if (launch.kernel.empty()) {
    throw InputError(launch.where_is("kernel"), "the kernel's name is empty");
  }
  for (const auto& [name, value] : launch.defines) {
    if (!is_name(name)) throw InputError(launch.where_is("defines"), in_quotes(name) + " cannot be a macro's name");
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    check_extent(launch.grid.at(axis), "grid", axis, launch.where_is("grid"));
    check_extent(launch.block.at(axis), "block", axis, launch.where_is("block"));
  }
  if (const std::uint32_t threads = launch.block[0] * launch.block[1] * launch.block[2]; threads > kMostCtaThreads) {
    throw InputError(launch.where_is("block"),
                     fmt::format("the launch is impossible: a block has {} threads, and at most {} are allowed",
                                 threads, kMostCtaThreads));
  }
  if (launch.programmatic && extension == ".cu" && capability(launch) < 90) {
    throw InputError(launch.where_is("programmatic"),
                     fmt::format("a programmatic launch needs sm_90 or later, and arch is {}", launch.arch));
  }
  // A PTX file can run on any later architecture.
  const std::int64_t limit = most_shared_bytes(device_capability(launch));
  check_shared(launch.shared, extension == ".cu" ? limit : kMostSharedBytes, launch.where_is("shared"));
  for (const Argument& argument : launch.args) validate_argument(argument, spec, launch.where_is("args"));
}

}  // namespace kerneq::spec
