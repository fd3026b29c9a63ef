// The stand-in as a program, which loads the user's host code and calls it. It does the job in the file of its first
// argument, and writes the trace to that of the second.
//
// Nothing answers it while it runs: the job describes every tensor, and is done again if it lacks a kernel's registers.

namespace {

std::FILE* trace = nullptr;
const pthread_t first_thread = pthread_self();

Numbers frames() {
  void* returns[48];
  Numbers offsets;
  for (int i = 0, count = backtrace(returns, 48); i < count; ++i) {
    if (Dl_info found; dladdr(returns[i], &found) != 0 && found.dli_fname == library_paths[library]) {
      offsets.push_back(number(returns[i]) - 1 - number(found.dli_fbase));
    }
  }
  return offsets;
}

void deliver(const Record& record) {
  if (record.verb == Verb::needs_tensor) return;
  if (record.verb != Verb::gave_up && pthread_equal(pthread_self(), first_thread) == 0)
    not_modelled("CUDA from several threads");
  const std::string bytes = serialized(record);
  if (std::fwrite(bytes.data(), 1, bytes.size(), trace) != bytes.size() || std::fflush(trace) != 0) _exit(1);
}

void abandon() { _exit(0); }

void* own_function(const char* name) { return dlsym(RTLD_DEFAULT, name); }

/// Linux on x86-64 and on AArch64 gives registers to floats and to other arguments independently, and the caller clears
/// the stack, so one type of call suits every function of scalars.
template <std::size_t... F, std::size_t... W>
void call_with(void* function, const double* floats, const std::uint64_t* words, std::index_sequence<F...>,
               std::index_sequence<W...>) {
  reinterpret_cast<void (*)(decltype(+floats[F])..., decltype(+words[W])...)>(function)(floats[F]..., words[W]...);
}

/// The real libraries do nothing that the trace would show.
int give_up_on_real_library(dl_phdr_info* loaded, std::size_t, void*) {
  const std::string path = loaded->dlpi_name;
  const std::string name = path.substr(path.rfind('/') + 1);
  for (const char* prefix : {"libcuda.", "libcudart", "libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver",
                             "libcusparse", "libcutensor", "libnccl", "libnvrtc"}) {
    if (name.rfind(prefix, 0) == 0) not_modelled(name);
  }
  return 0;
}

void call(const Record& request) {
  library = request.numbers[0];
  capability = static_cast<int>(request.numbers[1]);
  void* loaded = dlopen(library_paths[library].c_str(), RTLD_LAZY);
  void* function = loaded != nullptr ? dlsym(loaded, request.text.c_str()) : nullptr;
  if (function == nullptr) {
    std::fputs(dlerror(), stderr);
    _exit(1);
  }
  double floats[kMostFloatArguments]{};
  std::uint64_t words[kMostOtherArguments]{};
  for (std::size_t i = 2, f = 0, w = 0; i < request.numbers.size(); i += 2) {
    std::memcpy(request.numbers[i] != 0 ? static_cast<void*>(&floats[f++]) : &words[w++], &request.numbers[i + 1], 8);
  }
  call_with(function, floats, words, std::make_index_sequence<kMostFloatArguments>(),
            std::make_index_sequence<kMostOtherArguments>());
  dl_iterate_phdr(give_up_on_real_library, nullptr);
  cudaDeviceSynchronize();
  note(Verb::returned);
}

void on_crash(int signal, siginfo_t* cause, void*) {
  // x86-64 gives no address for one that is past the end of what a process can map.
  const std::uint64_t address = number(cause->si_addr);
  const bool is_device = cause->si_code == SI_KERNEL ||
                         (address > address_step && (address - next_address) % address_step < address_step / 8);
  if (signal == SIGSEGV && is_device) give_up("reads or writes device memory itself");
  give_up(std::string("crashed: ") + strsignal(signal));
}

std::string contents_of(const char* path) {
  std::string bytes;
  std::FILE* file = std::fopen(path, "rb");
  for (int byte = 0; file != nullptr && (byte = std::getc(file)) != EOF;) bytes += static_cast<char>(byte);
  return bytes;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3 || (trace = std::fopen(arguments[2], "wb")) == nullptr) return 1;
  struct sigaction action {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigaction(signal, &action, nullptr);

  for (const Record& request : records_in(contents_of(arguments[1]))) {
    request.verb == Verb::call ? call(request) : learn(request);
  }
  _exit(0);
}
