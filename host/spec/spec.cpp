// Reads a check file's top level, and validates a whole spec.
#include "kerneq/spec.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/suggest.h"
#include "spec/expression.h"
#include "spec/launches.h"
#include "spec/tensors.h"

namespace kerneq {
namespace {

using spec::in_quotes;
using spec::Value;

constexpr std::uint64_t kMaxFileBytes = std::uint64_t{1} << 24;

const std::vector<Value>& entries(const Value& document, std::string_view key) {
  static const std::vector<Value> none;
  const Value* table = document.find(key);
  return table == nullptr ? none : table->as_table();
}

Shape read_shape(const Value& document, const Shape& overrides) {
  Shape shape;
  for (const Value& entry : entries(document, "shape")) {
    if (!spec::is_name(entry.key) || entry.key == "null") {
      entry.fail(in_quotes(entry.key) + " cannot be a name in an expression");
    }
    const std::int64_t value = entry.as_integer(shape);
    shape[entry.key] = overrides.contains(entry.key) ? overrides.at(entry.key) : value;
  }
  for (const auto& [name, value] : overrides) {
    if (!shape.contains(name)) {
      const Value* table = document.find("shape");
      (table != nullptr ? *table : document)
          .fail(fmt::format("--set names {}, which is not in [shape]{}", in_quotes(name),
                            did_you_mean(name, spec::names_of(shape))));
    }
  }
  return shape;
}

void validate_tensors(const Spec& spec) {
  std::map<std::string_view, const Tensor*> seen;
  for (const Tensor& tensor : spec.tensors) {
    spec::validate_tensor(tensor);
    if (spec.shape.contains(tensor.name)) {
      throw InputError(tensor.where, fmt::format("the name \"{}\" is already used in [shape]", tensor.name));
    }
    if (const auto [first, fresh] = seen.emplace(tensor.name, &tensor); !fresh) {
      throw InputError(tensor.where, fmt::format("the name \"{}\" is already used, at line {}", tensor.name,
                                                 first->second->where.line));
    }
  }
}

std::vector<Launch> read_program(const Value& document, std::string_view side, const spec::Declarations& spec) {
  std::vector<Launch> launches;
  const Value* tables = document.find(side);
  if (tables == nullptr) return launches;
  if (tables->kind != Value::Kind::array) tables->fail(fmt::format("write [[{}]], with double brackets", side));
  for (const Value& table : tables->items) launches.push_back(spec::read_launch(table, spec));
  return launches;
}

}  // namespace

Spec load_spec(const std::filesystem::path& file, const Shape& overrides) {
  return parse_spec(read_file(file, kMaxFileBytes), file, overrides);
}

Spec parse_spec(std::string_view text, const std::filesystem::path& file, const Shape& overrides) {
  const std::string name = file.string();
  const Value document = spec::parse_document(text, name);
  document.allow_keys({"shape", "tensors", "scalars", "reference", "candidate"}, "the check file");

  Spec spec{.file = file, .shape = read_shape(document, overrides)};
  for (const Value& entry : entries(document, "tensors")) spec.tensors.push_back(spec::read_tensor(entry, spec.shape));
  for (const Value& entry : entries(document, "scalars")) spec.tensors.push_back(spec::read_scalar(entry, spec.shape));
  const spec::Declarations declared(spec);
  auto next = spec.tensors.begin();
  for (const Value& entry : entries(document, "tensors")) spec::read_contents(entry, declared, *next++);
  validate_tensors(spec);
  spec.reference = read_program(document, "reference", declared);
  spec.candidate = read_program(document, "candidate", declared);
  validate(spec);
  return spec;
}

void validate(const Spec& spec) {
  validate_tensors(spec);
  if (spec.candidate.empty()) throw InputError({spec.file.string()}, "there is no [[candidate]] to check");
  for (const Launch& launch : spec.reference) spec::validate_launch(launch, spec);
  for (const Launch& launch : spec.candidate) spec::validate_launch(launch, spec);
}

}  // namespace kerneq
