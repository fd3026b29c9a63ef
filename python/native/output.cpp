#include "output.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <chrono>
#include <future>

#include "base/files.h"
#include "report/sarif.h"
#include "report/terminal.h"

namespace kerneq::python {
namespace {

/// Drawn by a thread of its own, so that it goes on while Python is busy, as it is when it imports PyTorch.
class LiveProgressLine {
 public:
  LiveProgressLine() {
    if (line_.enabled())
      drawing_ = std::async(std::launch::async, [this, closed = closed_.get_future()] { draw_until(closed); });
  }
  LiveProgressLine(const LiveProgressLine&) = delete;
  LiveProgressLine& operator=(const LiveProgressLine&) = delete;
  ~LiveProgressLine() { close(); }

  /// A forked child has no such thread, and may have been left with its lock held.
  void show(const std::string& status) {
    if (getpid() == owner_) line_.update({status});
  }

  void close() {
    if (!drawing_.valid() || getpid() != owner_) return;
    closed_.set_value();
    drawing_.get();
  }

 private:
  void draw_until(const std::future<void>& closed) {
    const auto start = std::chrono::steady_clock::now();
    while (closed.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout)
      line_.draw(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    line_.clear();
  }

  report::ProgressLine line_;
  pid_t owner_ = getpid();
  std::promise<void> closed_;
  std::future<void> drawing_;
};

std::string sarif_of(const std::vector<std::pair<std::string, std::string>>& reports, const std::filesystem::path& file,
                     int line) {
  std::vector<report::Reported> reported;
  reported.reserve(reports.size());
  for (const auto& [json, context] : reports) reported.push_back({json, context});
  return report::to_sarif(reported, {file, line});
}

}  // namespace

void bind_output(nanobind::module_& module) {
  nanobind::class_<LiveProgressLine>(module, "ProgressLine")
      .def(nanobind::init<>())
      .def("show", &LiveProgressLine::show)
      .def("close", &LiveProgressLine::close);
  module.def("sarif", &sarif_of);
  module.def("save_sarif", [](const std::string& log, const std::filesystem::path& file) { write_file(file, log); });
}

}  // namespace kerneq::python
