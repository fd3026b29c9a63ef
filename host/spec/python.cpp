#include "spec/python.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "base/suggest.h"
#include "spec/expression.h"

namespace kerneq::spec {

bool is_python(const std::filesystem::path& source) {
  return absl::EqualsIgnoreCase(source.extension().string(), ".py");
}

const Launch* first_in_python(const Spec& spec) {
  for (const std::vector<Launch>* side : {&spec.reference, &spec.candidate}) {
    for (const Launch& launch : *side) {
      if (is_python(launch.source)) return &launch;
    }
  }
  return nullptr;
}

void check_python_keys(const Value& table, std::string_view owner, const Declarations& spec) {
  table.allow_keys({"source", "function", "arch", "args", "results", "require_launch"}, owner);
  static_cast<void>(table.require("function", owner));
  if (const Value* flag = table.find("require_launch"); flag != nullptr && flag->kind != Value::Kind::boolean) {
    flag->mismatch("true or false");
  }
  const Value* results = table.find("results");
  if (results == nullptr) return;
  std::vector<std::string> names;
  for (const Tensor& tensor : spec.tensors) {
    if (!tensor.by_value) names.push_back(tensor.name);
  }
  for (const Value& result : results->as_array()) {
    if (std::ranges::find(names, result.as_string()) == names.end()) {
      result.fail(in_quotes(result.text) + " is no tensor" + did_you_mean(result.text, names));
    }
  }
}

void validate_python_arguments(const Launch& launch) {
  for (const Argument& given : launch.args) {
    const auto* address = std::get_if<argument::Address>(&given);
    if (std::holds_alternative<argument::Struct>(given) || (address != nullptr && address->element != 0)) {
      throw InputError(launch.where_is("args"), "a Python function takes whole tensors, numbers and \"null\"");
    }
  }
}

}  // namespace kerneq::spec
