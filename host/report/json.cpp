// The report as one JSON object. docs/command.md lists its keys.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/words.h"

namespace kerneq {
namespace {

// An ordered object would take quadratic time for a witness of many elements.
using Json = nlohmann::json;
using words::exact;
using words::name_of;

Json to_object(const Location& where) { return {{"file", where.file}, {"line", where.line}}; }

/// Whether a reader who clamps the common default into the declared bounds could get another value than is meant.
bool needs_own_default(const Inputs& inputs, const Tensor& tensor, Number value) {
  if (value == inputs.rest) return false;
  const auto clamps = [&](const std::optional<Bound>& bound, bool outside) {
    return bound && !bound->exclusive && bound->value == value && outside;
  };
  return value != std::floor(value) ||
         !(clamps(tensor.lower, inputs.rest < value) || clamps(tensor.upper, inputs.rest > value));
}

Json to_object(const Spec& spec, const Inputs& inputs) {
  Json tensors = Json::object();
  for (const auto& [name, values] : inputs.tensors) {
    for (const auto& [element, value] : values.elements) tensors[name][std::to_string(element)] = exact(value);
  }
  for (const Tensor& tensor : spec.tensors) {
    if (!tensor.symbolic()) continue;
    const Number rest = words::unlisted_value(inputs, tensor);
    const bool all_listed = tensors.contains(tensor.name) && std::ssize(tensors[tensor.name]) == tensor.elements();
    if (!all_listed && needs_own_default(inputs, tensor, rest)) tensors[tensor.name]["default"] = exact(rest);
  }
  Json json{{"default", exact(inputs.rest)}};
  for (const auto& [name, values] : inputs.tensors) {
    if (std::ranges::count(spec.tensors, name, &Tensor::name) > 0) continue;
    if (values.rest) tensors[name]["default"] = exact(*values.rest);
    if (tensors.contains(name)) json["constants"][name] = tensors[name];
    tensors.erase(name);
  }
  json["inputs"] = std::move(tensors);
  return json;
}

Json to_object(const CellOrigin& origin) {
  return {{"expression", origin.expression},
          {"written_at", origin.written_at ? to_object(*origin.written_at) : Json()}};
}

Json to_object(const Stats& stats) {
  const Stats::Seconds& seconds = stats.seconds;
  return {{"backend", stats.backend},
          {"cells", stats.cells},
          {"classes", stats.classes},
          {"ctas", stats.ctas},
          {"ctas_run", stats.ctas_run},
          {"thread_instructions", stats.thread_instructions},
          {"thread_instructions_run", stats.thread_instructions_run},
          {"modular_multiplications", stats.modular_multiplications},
          {"peak_memory_bytes", stats.peak_memory_bytes},
          {"seconds",
           {{"compile", seconds.compile},
            {"execute", seconds.execute},
            {"decide", seconds.decide},
            {"total", seconds.total}}}};
}

void add(Json& json, const Witness& witness) {
  json["witness"].update({{"tensor", witness.tensor},
                          {"index", witness.index},
                          {"reference", witness.reference},
                          {"candidate", witness.candidate}});
  if (const auto& machine = witness.machine)
    json["witness"]["machine"] = {{"reference", machine->reference}, {"candidate", machine->candidate}};
}

void add(Json& json, const Equivalent& verdict) {
  if (verdict.difference_bound) json["difference_bound"] = *verdict.difference_bound;
  json["evidence"] = name_of(verdict.evidence);
  if (verdict.evidence == Evidence::identity_test) {
    json["log2_error_bound"] = verdict.log2_error_bound ? Json(*verdict.log2_error_bound) : Json();
  }
}

void add(Json& /*json*/, const Safe& /*verdict*/) {}

void add(Json& json, const Inequivalent& verdict) {
  add(json, verdict.witness);
  json["cell"] = {{"reference", to_object(verdict.reference)},
                  {"candidate", to_object(verdict.candidate)},
                  {"difference", verdict.difference}};
  json["count_is_exact"] = verdict.count_is_exact;
  json["differing_cells"] = Json::array();
  for (const DifferingCells& cells : verdict.cells) {
    json["differing_cells"].push_back({{"tensor", cells.tensor},
                                       {"count", cells.count},
                                       {"total", cells.total},
                                       {"pattern", cells.pattern},
                                       {"picture", cells.picture}});
  }
  if (!verdict.blame) return;
  json["blame"] = Json::array();
  for (const Suspect& suspect : *verdict.blame) {
    json["blame"].push_back({{"file", suspect.where.file},
                             {"line", suspect.where.line},
                             {"launch", suspect.launch},
                             {"kernel", suspect.kernel},
                             {"operation", suspect.operation}});
  }
}

void add(Json& json, const Unstable& verdict) {
  add(json, verdict.witness);
  json.update({{"kind", name_of(verdict.kind)},
               {"message", verdict.message},
               {"where", verdict.where ? to_object(*verdict.where) : Json()}});
}

void add(Json& json, const Unsafe& verdict) {
  if (!verdict.replay.empty()) json["replay"] = verdict.replay;
  json.update({{"kind", name_of(verdict.kind)},
               {"program", name_of(verdict.program)},
               {"message", verdict.message},
               {"memory", verdict.memory},
               {"accesses", Json::array()}});
  for (const Access& access : verdict.accesses) {
    Json calls = Json::array();
    for (const Location& call : access.called_from) calls.push_back(to_object(call));
    json["accesses"].push_back({{"action", access.action},
                                {"thread", access.thread},
                                {"cta", access.cta},
                                {"kernel", access.kernel},
                                {"file", access.where.file},
                                {"line", access.where.line},
                                {"called_from", std::move(calls)}});
  }
}

void add(Json& json, const Unknown& verdict) { json["reason"] = verdict.reason; }

/// An infinite bound becomes null.
Json to_object(const ErrorBound& bound) {
  Json json{
      {"absolute", bound.absolute}, {"relative", bound.relative}, {"found", bound.found}, {"lines", Json::array()}};
  for (const auto& [where, share] : bound.lines)
    json["lines"].push_back({{"file", where.file}, {"line", where.line}, {"share", share}});
  if (!bound.reason.empty()) json["reason"] = bound.reason;
  return json;
}

Json to_object(const OutputBounds& output) {
  Json json{{"tensor", output.tensor}, {"candidate", to_object(output.candidate)}, {"tolerance", nullptr}};
  if (output.reference) json["reference"] = to_object(*output.reference);
  if (output.tolerance) json["tolerance"] = {{"atol", output.tolerance->atol}, {"rtol", output.tolerance->rtol}};
  return json;
}

std::string dumped(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json to_object(const Spec& spec, const Report& report) {
  Json json{{"verdict", verdict_name(report.verdict)},
            {"shape", spec.shape},
            {"assumptions", report.assumptions},
            {"warnings", report.warnings},
            {"stats", to_object(report.stats)}};
  if (const Inputs* inputs = witness_inputs(report.verdict)) json["witness"] = to_object(spec, *inputs);
  if (!report.steps.empty()) json["steps"] = report.steps;
  std::visit([&](const auto& verdict) { add(json, verdict); }, report.verdict);
  if (const auto all = json.find("differing_cells"); all != json.end()) {
    for (Json& cells : *all) {
      const auto tensor = std::ranges::find(spec.tensors, cells["tensor"].get<std::string>(), &Tensor::name);
      if (tensor != spec.tensors.end()) cells["shape"] = tensor->shape;
    }
  }
  return json;
}

}  // namespace

std::string to_json(const Spec& spec, const Report& report) { return dumped(to_object(spec, report)); }

std::string to_json(const Spec& spec, const Bounds& bounds) {
  Json json{{"verdict", name_of(bounds.outcome)},
            {"outputs", Json::array()},
            {"hazards", Json::array()},
            {"check", to_object(spec, bounds.check)}};
  for (const char* key : {"shape", "assumptions", "warnings", "stats"}) json[key] = json["check"][key];
  if (!bounds.reason.empty()) json["reason"] = bounds.reason;
  for (const OutputBounds& output : bounds.outputs) json["outputs"].push_back(to_object(output));
  for (const Hazard& hazard : bounds.hazards) {
    json["hazards"].push_back({{"kind", name_of(hazard.kind)},
                               {"program", name_of(hazard.program)},
                               {"file", hazard.where.file},
                               {"line", hazard.where.line},
                               {"message", hazard.message},
                               {"witness", to_object(spec, hazard.inputs)}});
  }
  if (const auto& excess = bounds.excess) {
    json["witness"] = to_object(spec, excess->inputs);
    add(json, *excess);
  }
  return dumped(json);
}

}  // namespace kerneq
