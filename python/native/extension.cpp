#include "extension.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/devices.h"
#include "capture/extension.h"
#include "capture/order.h"
#include "capture/transfers.h"

namespace kerneq::python {
namespace {

namespace nb = nanobind;
using capture::ExtensionSources;
using capture::Record;
using capture::Verb;

nb::bytes as_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

void bind_building(nb::module_& module) {
  nb::class_<Location>(module, "Location").def(nb::init<std::filesystem::path, int>());
  nb::class_<ExtensionSources>(module, "ExtensionSources")
      .def(nb::init<>())
      .def_rw("cuda", &ExtensionSources::cuda)
      .def_rw("cpp", &ExtensionSources::cpp)
      .def_rw("cuda_flags", &ExtensionSources::cuda_flags)
      .def_rw("cpp_flags", &ExtensionSources::cpp_flags)
      .def_rw("framework", &ExtensionSources::framework)
      .def_rw("libraries", &ExtensionSources::libraries)
      .def_rw("arch", &ExtensionSources::arch)
      .def_rw("where", &ExtensionSources::where);
  module.def("build_extension", [](const ExtensionSources& sources, const Options& options) {
    const capture::Extension built = capture::build_extension(sources, options, Budget(options));
    return nb::make_tuple(as_bytes(built.ptx), as_bytes(built.library), as_bytes(built.kernels));
  });
  module.def("kernels_with_registers",
             [](const ExtensionSources& sources, const std::string& ptx, std::size_t position, const Options& options) {
               return as_bytes(capture::kernels_with_registers(sources, ptx, position, options, Budget(options)));
             });
}

void bind_records(nb::module_& module) {
  nb::enum_<Verb>(module, "Verb")
      .value("addresses", Verb::addresses)
      .value("contents", Verb::contents)
      .value("managed", Verb::managed)
      .value("library", Verb::library)
      .value("kernel", Verb::kernel)
      .value("allocate", Verb::allocate)
      .value("allocate_on_stream", Verb::allocate_on_stream)
      .value("host_data", Verb::host_data)
      .value("variable", Verb::variable)
      .value("free", Verb::free)
      .value("free_on_stream", Verb::free_on_stream)
      .value("launch", Verb::launch)
      .value("set", Verb::set)
      .value("copy", Verb::copy)
      .value("confirm", Verb::confirm)
      .value("asked_about_device", Verb::asked_about_device)
      .value("needs_registers", Verb::needs_registers)
      .value("needs_tensor", Verb::needs_tensor)
      .value("refused", Verb::refused)
      .value("gave_up", Verb::gave_up)
      .value("returned", Verb::returned)
      .value("product", Verb::product)
      .value("assumed", Verb::assumed);
  nb::class_<Record>(module, "Record")
      .def_ro("verb", &Record::verb)
      .def_ro("numbers", &Record::numbers)
      .def_prop_ro("text", [](const Record& record) { return as_bytes(record.text); });
  module.def("records_in", [](const nb::bytes& bytes) { return capture::records_in({bytes.c_str(), bytes.size()}); });
  module.def("serialized", [](Verb verb, std::vector<std::uint64_t> numbers, const nb::bytes& text) {
    return as_bytes(capture::serialized({verb, std::move(numbers), {text.c_str(), text.size()}}));
  });

  nb::class_<capture::Transfer>(module, "Transfer")
      .def_ro("ptx", &capture::Transfer::ptx)
      .def_ro("kernel", &capture::Transfer::kernel)
      .def_ro("grid", &capture::Transfer::grid)
      .def_ro("block", &capture::Transfer::block)
      .def_ro("words", &capture::Transfer::words);
  module.def("transfer_kernel", &capture::transfer_kernel);
}

void bind_order(nb::module_& module) {
  using capture::Order;
  using capture::Work;
  module.attr("LEGACY_STREAM") = capture::kLegacyStream;
  nb::class_<Work>(module, "Work").def("precedes", [](const Work& work, const Work& later) {
    return work.is_done_by(later.clock);
  });
  nb::class_<Order>(module, "Order")
      .def(nb::init<>())
      .def("take", &Order::take)
      .def("enqueue", &Order::enqueue)
      .def("join_device", &Order::join_device)
      .def("is_finished", [](const Order& order, const Work& work) { return work.is_done_by(order.host()); })
      .def("is_awaited", &Order::is_awaited);
}

/// By the names that PyTorch gives them.
nb::dict device_properties(int capability) {
  const DeviceProfile* profile = profile_of(capability);
  if (profile == nullptr) throw nb::key_error();
  nb::dict all;
  all["name"] = profile->product;
  all["major"] = capability / 10;
  all["minor"] = capability % 10;
  all["multi_processor_count"] = profile->processors;
  all["shared_memory_per_block"] = kPlainSharedBytes;
  all["shared_memory_per_block_optin"] = most_shared_bytes(capability);
  all["shared_memory_per_multiprocessor"] = profile->shared_bytes_per_processor();
  all["L2_cache_size"] = profile->l2_kib << 10;
  all["total_memory"] = profile->memory_bytes();
  all["max_threads_per_block"] = kMostCtaThreads;
  all["max_threads_per_multi_processor"] = profile->threads_per_processor;
  all["regs_per_multiprocessor"] = kProcessorRegisters;
  return all;
}

}  // namespace

void bind_extensions(nb::module_& module) {
  bind_building(module);
  bind_records(module);
  bind_order(module);
  module.def("device_properties", &device_properties);
}

}  // namespace kerneq::python
