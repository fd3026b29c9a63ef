// What kerneq tells the stand-in about tensors and kernels.

namespace {

/// A kernel that is described again keeps the attributes that the host code has given it.
void add_kernel(const Record& request) {
  const auto [entry, is_new] = kernels.try_emplace({library_paths.size() - 1, request.text});
  Kernel& kernel = entry->second;
  kernel.library = library_paths.size() - 1;
  kernel.position = request.numbers[0];
  kernel.static_shared = static_cast<int>(request.numbers[1]);
  kernel.most_threads = static_cast<int>(request.numbers[2]);
  kernel.registers = static_cast<int>(request.numbers[3]);
  kernel.local_bytes = request.numbers[4];
  kernel.constant_bytes = request.numbers[5];
  kernel.parameter_bytes.assign(request.numbers.begin() + 6, request.numbers.end());
  if (is_new) kernel.most_dynamic_shared = std::max(0, kPlainSharedBytes - kernel.static_shared);
}

void learn(const Record& request) {
  const Numbers& numbers = request.numbers;
  switch (request.verb) {
    case Verb::addresses:
      next_address = numbers[0];
      address_step = numbers[1];
      bytes_in_use += numbers[2];
      break;
    case Verb::contents: concrete_tensors[numbers[0]] = request.text; break;
    case Verb::managed: managed[numbers[0]] = numbers[1]; break;
    case Verb::result: true_results[numbers[0]] = request.text; break;
    case Verb::profile: device_name = request.text; break;
    case Verb::library: library_paths.push_back(request.text); break;
    default: add_kernel(request);
  }
}

}  // namespace
