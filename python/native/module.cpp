// `kerneq._native`: the library's own types, with no more than the Python package needs. `_native.pyi` describes them.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/sizes.h"
#include "base/types.h"
#include "check/parcel.h"
#include "expressions.h"
#include "extension.h"
#include "kerneq/bound.h"
#include "listing.h"
#include "lower/cache.h"
#include "output.h"
#include "run.h"
#include "variants.h"

namespace kerneq::python {
namespace {

namespace nb = nanobind;
using nb::arg;

nb::object to_python(Number value, Type type) {
  if (is_float(type)) return nb::float_(static_cast<double>(value));
  if (value < 0) return nb::int_(static_cast<std::int64_t>(value));
  return nb::int_(static_cast<std::uint64_t>(value));
}

/// Source lines are quoted in reports, and need not be UTF-8.
nb::object to_python(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

nb::object to_python(const Argument& given) {
  if (const auto* address = std::get_if<argument::Address>(&given))
    return nb::make_tuple(address->tensor, address->element);
  if (const auto* scalar = std::get_if<argument::Scalar>(&given)) return nb::make_tuple(scalar->tensor, 0);
  if (const auto* integer = std::get_if<argument::Integer>(&given)) return nb::int_(integer->value);
  if (const auto* real = std::get_if<argument::Float>(&given)) return nb::float_(real->value);
  return nb::none();
}

nb::list arguments_of(const Launch& launch) {
  nb::list arguments;
  for (const Argument& given : launch.args) arguments.append(to_python(given));
  return arguments;
}

nb::list values_of(const Tensor& tensor) {
  nb::list values;
  for (const Number value : tensor.values) values.append(to_python(value, tensor.type));
  return values;
}

nb::object witness_of(const Inputs* inputs, const Spec& spec) {
  if (inputs == nullptr) return nb::none();
  nb::dict tensors;
  for (const Tensor& tensor : spec.tensors) {
    if (!tensor.symbolic()) continue;
    nb::dict elements;
    if (const auto listed = inputs->tensors.find(tensor.name); listed != inputs->tensors.end()) {
      for (const auto& [index, value] : listed->second.elements)
        elements[nb::int_(index)] = to_python(value, tensor.type);
    }
    constexpr std::int64_t kUnlisted = -1;
    tensors[tensor.name.c_str()] = nb::make_tuple(to_python(inputs->value(tensor, kUnlisted), tensor.type), elements);
  }
  return tensors;
}

Report undecided(std::string reason) { return {.verdict = Unknown{std::move(reason)}}; }

/// So that it can come back from a forked process.
template <class Data>
nb::class_<Data> bind_picklable(nb::module_& module, const char* name) {
  const auto state_of = [](const Data& data) {
    const std::string bytes = pack(data);
    return nb::bytes(bytes.data(), bytes.size());
  };
  const auto restore = [](Data& data, const nb::bytes& state) {
    new (&data) Data(unpack<Data>({state.c_str(), state.size()}));
  };
  return nb::class_<Data>(module, name).def("__getstate__", state_of).def("__setstate__", restore);
}

/// `inputs_of` gives the result's witness, or null.
template <class Result, class InputsOf>
nb::class_<Result> bind_result(nb::module_& module, const char* name, InputsOf inputs_of) {
  return bind_picklable<Result>(module, name)
      .def("json", [](const Result& result, const Spec& spec) { return to_python(to_json(spec, result)); })
      .def("text", [](const Result& result, const Spec& spec) { return to_python(to_text(spec, result)); })
      .def("witness", [=](const Result& result, const Spec& spec) { return witness_of(inputs_of(result), spec); })
      .def("save_witness", [=](const Result& result, const Spec& spec, const std::filesystem::path& file) {
        const Inputs* inputs = inputs_of(result);
        if (inputs != nullptr) save_npz(spec, *inputs, file);
        return inputs != nullptr;
      });
}

void bind_results(nb::module_& module) {
  nb::class_<Sizes>(module, "Sizes")
      .def_ro("blocks", &Sizes::blocks)
      .def_ro("vectors", &Sizes::vectors)
      .def_ro("tiles", &Sizes::tiles)
      .def_ro("limits", &Sizes::limits)
      .def_ro("guards", &Sizes::guards);
  bind_result<Report>(module, "Report", [](const Report& report) { return witness_inputs(report.verdict); })
      .def_static("unknown", &undecided)
      .def_rw("assumptions", &Report::assumptions)
      .def_rw("warnings", &Report::warnings)
      .def_ro("sizes", &Report::sizes);
  bind_result<Bounds>(module, "Bounds", [](const Bounds& bounds) { return witness_inputs(bounds); })
      .def_prop_rw(
          "assumptions", [](const Bounds& bounds) { return bounds.check.assumptions; },
          [](Bounds& bounds, std::vector<std::string> lines) { bounds.check.assumptions = std::move(lines); })
      .def_prop_rw(
          "warnings", [](const Bounds& bounds) { return bounds.check.warnings; },
          [](Bounds& bounds, std::vector<std::string> lines) { bounds.check.warnings = std::move(lines); });
}

void bind_spec(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_ro("name", &Tensor::name)
      .def_prop_ro("type", [](const Tensor& tensor) { return type_name(tensor.type); })
      .def_ro("shape", &Tensor::shape)
      .def_ro("strides", &Tensor::strides)
      .def_ro("by_value", &Tensor::by_value)
      .def_prop_ro("line", [](const Tensor& tensor) { return tensor.where.line; })
      .def_prop_ro("values", &values_of);
  nb::class_<Launch>(module, "Launch")
      .def_ro("source", &Launch::source)
      .def_rw("function", &Launch::function)
      .def_rw("kernel", &Launch::kernel)
      .def_rw("arch", &Launch::arch)
      .def_rw("defines", &Launch::defines)
      .def_rw("flags", &Launch::flags)
      .def_ro("grid", &Launch::grid)
      .def_ro("block", &Launch::block)
      .def_prop_ro("line", [](const Launch& launch) { return launch.where.line; })
      .def_prop_ro("args", &arguments_of);
  bind_picklable<Spec>(module, "Spec")
      .def(nb::init<>())
      .def_ro("file", &Spec::file)
      .def_ro("shape", &Spec::shape)
      .def_ro("tensors", &Spec::tensors)
      .def_rw("reference", &Spec::reference, nb::rv_policy::copy)
      .def_rw("candidate", &Spec::candidate, nb::rv_policy::copy)
      .def("set_type", &set_type)
      .def("set_offset", &set_offset)
      .def("use_listings", &use_listings);
  module.def("load_spec", &load_spec, nb::call_guard<nb::gil_scoped_release>());
  module.def("parse_spec", &parse_spec, nb::call_guard<nb::gil_scoped_release>());
}

void bind_options(nb::module_& module) {
  module.def("parse_size", &parse_size);
  nb::enum_<Backend>(module, "Backend")
      .value("auto", Backend::automatic)
      .value("cpu", Backend::cpu)
      .value("cuda", Backend::cuda);
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def_rw("backend", &Options::backend)
      .def_rw("threads", &Options::threads)
      .def_rw("timeout", &Options::timeout, arg().none())
      .def_rw("max_memory", &Options::max_memory, arg().none())
      .def_rw("max_steps", &Options::max_steps)
      .def_rw("strict", &Options::strict)
      .def_rw("seed", &Options::seed)
      .def_rw("cache", &Options::cache)
      .def_rw("templates", &Options::templates)
      .def_rw("where_defined", &Options::where_defined)
      .def_rw("reals_only", &Options::reals_only)
      .def_rw("explain", &Options::explain, arg().none())
      .def_rw("blame", &Options::blame)
      .def_rw("survey", &Options::survey)
      .def_rw("assume_converged_warps", &Options::assume_converged_warps);
  nb::class_<BoundOptions>(module, "BoundOptions")
      .def(nb::init<>())
      .def_rw("inputs", &BoundOptions::inputs)
      .def_rw("exact_reference", &BoundOptions::exact_reference)
      .def("tolerate", [](BoundOptions& wanted, double atol, double rtol) {
        wanted.tolerance = {atol, rtol};
      });
}

nb::bytes remembered(const std::filesystem::path& cache, std::string_view key, const nb::callable& make) {
  const std::string kept = lower::remembered(cache, key, [&] {
    const auto made = nb::cast<nb::bytes>(make());
    return std::string(made.c_str(), made.size());
  });
  return nb::bytes(kept.data(), kept.size());
}

}  // namespace
}  // namespace kerneq::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_native, module) {
  nanobind::set_leak_warnings(false);
  module.attr("version") = KERNEQ_VERSION;
  const nanobind::exception<kerneq::InputError> input_error(module, "InputError", PyExc_ValueError);
  module.def("remembered", kerneq::python::remembered);
  kerneq::python::bind_expressions(module);
  kerneq::python::bind_spec(module);
  kerneq::python::bind_options(module);
  kerneq::python::bind_results(module);
  kerneq::python::bind_running(module);
  kerneq::python::bind_output(module);
  kerneq::python::bind_extensions(module);
}
