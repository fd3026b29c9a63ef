#include "run.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/budget.h"
#include "base/signals.h"
#include "check/job.h"
#include "check/limited.h"
#include "kerneq/run.h"

namespace kerneq::python {
namespace {

namespace nb = nanobind;

/// Calls `run` without the GIL, on options whose progress goes to Python.
template <class Run>
auto attended(Options options, const nb::callable& on_progress, Run run) {
  options.on_progress = [&](const Progress& progress) {
    const nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    on_progress(progress.stage, progress.done, progress.total);
  };
  const nb::gil_scoped_release released;
  return run(options);
}

/// As `os.fork`, which would warn of other threads.
pid_t fork_interpreter() {
  const nb::gil_scoped_acquire acquired;
  PyOS_BeforeFork();
  const pid_t child = fork();
  const int error = errno;
  child == 0 ? PyOS_AfterFork_Child() : PyOS_AfterFork_Parent();
  errno = error;
  return child;
}

nb::bytes run_python(const nb::callable& work, const Options& options, double seconds,
                     const nb::callable& on_progress) {
  const Work in_child = [&](const Options& own) {
    const nb::gil_scoped_acquire acquired;
    const auto tell = nb::cpp_function([&](std::string_view stage) { own.on_progress({stage}); });
    const auto result = nb::cast<nb::bytes>(work(tell));
    return std::string(result.c_str(), result.size());
  };
  const std::string result = attended(options, on_progress, [&](const Options& given) {
    return run_apart(in_child, given, {seconds, fork_interpreter});
  });
  return nb::bytes(result.data(), result.size());
}

void translate_cancelled(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Cancelled&) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  }
}

struct Deferral {
  std::optional<DeferredSignals> signals;
};

}  // namespace

void bind_running(nb::module_& module) {
  const nb::exception<Undecided> undecided(module, "Undecided");
  nb::register_exception_translator(translate_cancelled);
  nb::class_<Deferral>(module, "DeferredSignals")
      .def(nb::init<>())
      .def("__enter__", [](Deferral& deferral) { deferral.signals.emplace(); })
      .def("__exit__", [](Deferral& deferral, const nb::args&) { deferral.signals.reset(); });
  module.def("has_started_cuda", &has_started_cuda);
  module.def("temporary_folder", [] { return std::filesystem::temp_directory_path(); });
  module.def("time_limit_reached", &time_limit_reached);
  module.def("is_held", &is_held);
  module.def("run_apart", &run_python);
  module.def("load_spec_apart", [](const std::filesystem::path& file, const Shape& overrides, const Options& options,
                                   const nb::callable& on_progress) {
    return attended(options, on_progress,
                    [&](const Options& given) { return load_spec_apart(file, overrides, given); });
  });
  module.def("check", [](const std::filesystem::path& program, const Spec& spec, const Options& options, double seconds,
                         const nb::callable& on_progress) {
    return attended(options, on_progress, [&](const Options& given) {
      return check_by(program, {spec, std::nullopt, given, seconds});
    });
  });
  using Words = std::vector<std::string>;
  nb::class_<Application>(module, "Application")
      .def(nb::init<std::vector<std::filesystem::path>, Words, std::optional<Words>, std::string, std::string, Words,
                    std::filesystem::path>(),
           nb::arg("sources"), nb::arg("arguments"), nb::arg("against").none(), nb::arg("arch"), nb::arg("device"),
           nb::arg("flags"), nb::arg("save"));
  module.def("run", [](const Application& application, const Options& options, const nb::callable& on_progress) {
    RunReport ran = attended(options, on_progress, [&](const Options& given) { return run(application, given); });
    return std::pair(std::move(ran.report), std::move(ran.spec));
  });
  module.def("bound", [](const std::filesystem::path& program, const Spec& spec, const BoundOptions& wanted,
                         const Options& options, double seconds, const nb::callable& on_progress) {
    return attended(options, on_progress, [&](const Options& given) {
      return bound_by(program, {spec, wanted, given, seconds});
    });
  });
}

}  // namespace kerneq::python
