// The stand-in as a program, which loads the user's host code and calls it. It does the job in the file of its first
// argument, and writes the trace to that of the second.
//
// Nothing answers it while it runs: the job describes every tensor, and is done again if it lacks a kernel's registers.
#include <fstream>
#include <sstream>

namespace {

std::FILE* trace = nullptr;
const pthread_t first_thread = pthread_self();

/// Looking up an address costs more than the rest of a request.
Numbers frames() {
  static auto& known = *new std::map<std::pair<void*, std::size_t>, std::uint64_t>;
  void* returns[48];
  Numbers offsets;
  for (int i = 0, count = backtrace(returns, 48); i < count; ++i) {
    const auto [entry, is_new] = known.try_emplace({returns[i], library});
    if (Dl_info found; is_new && dladdr(returns[i], &found) != 0 && found.dli_fname == library_paths[library])
      entry->second = number(returns[i]) - 1 - number(found.dli_fbase);
    if (entry->second != 0) offsets.push_back(entry->second);
  }
  return offsets;
}

void deliver(const Record& record) {
  if (record.verb == Verb::needs_tensor) return;
  if (record.verb != Verb::gave_up && pthread_equal(pthread_self(), first_thread) == 0)
    not_modelled("CUDA from several threads");
  if (is_whole_program && !agrees_with_probes(record)) return;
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

void* load(const char* symbol) {
  void* loaded = dlopen(library_paths[library].c_str(), RTLD_LAZY);
  void* function = loaded != nullptr ? dlsym(loaded, symbol) : nullptr;
  if (function == nullptr) {
    std::fputs(dlerror(), stderr);
    _exit(1);
  }
  return function;
}

/// It is registered first, and so runs after the program's own destructors.
void on_end(int status, void*) {
  dl_iterate_phdr(give_up_on_real_library, nullptr);
  note(Verb::ended, {static_cast<std::uint8_t>(status), has_a_probe_gone_further()});
  std::fflush(stdout);
  _exit(0);
}

[[noreturn]] void run(Record request) {
  is_whole_program = true;
  capability = static_cast<int>(request.numbers[0]);
  made_up_byte = static_cast<int>(request.numbers[1]);
  std::vector<char*> arguments;
  for (char* word = request.text.data(); word <= &request.text.back(); word += std::strlen(word) + 1)
    arguments.push_back(word);
  const auto count = static_cast<int>(arguments.size());
  arguments.push_back(nullptr);
  on_exit(on_end, nullptr);
  std::exit(reinterpret_cast<int (*)(int, char**, char**)>(load("main"))(count, arguments.data(), environ));
}

void call(const Record& request) {
  library = request.numbers[0];
  capability = static_cast<int>(request.numbers[1]);
  void* function = load(request.text.c_str());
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
  if (signal == SIGSEGV && touch_mirror(address)) return;
  std::signal(signal, SIG_DFL);
  std::fflush(stdout);
  const bool is_device = cause->si_code == SI_KERNEL ||
                         (address > address_step && (address - next_address) % address_step < address_step / 8);
  if (signal == SIGSEGV && is_device) give_up("reads or writes device memory itself");
  give_up(std::string("crashed: ") + strsignal(signal));
}

std::string contents_of(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return (std::ostringstream() << file.rdbuf()).str();
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3 || (trace = std::fopen(arguments[2], "wb")) == nullptr) return 1;
  struct sigaction action {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigaction(signal, &action, nullptr);

  for (const Record& request : records_in(contents_of(arguments[1]))) {
    if (request.verb == Verb::run) run(request);
    request.verb == Verb::call ? call(request) : learn(request);
  }
  _exit(0);
}
