// The stand-in as part of an extension of Python, whose functions also call PyTorch and so cannot run apart from it.
//
// Each record goes at once to a listener, python/kerneq/inline/requests.py, which answers through `kerneq_tell`.

extern "C" int PyGILState_Check();

namespace {

/// Gets a record, and the name of the function of CUDA that made it. Returns false once the call is of no further use.
using Listener = bool (*)(const char* record, std::size_t bytes, const char* function);

Listener listener = nullptr;
pthread_t caller;
std::atomic<bool> is_entered = false;
std::atomic<bool> has_stray_request = false;

/// Python's own stack says where the user's code is.
Numbers frames() { return {}; }

/// Null for code outside this file, and for a function that is not exported.
const char* own_name(void* code) {
  Dl_info self;
  Dl_info found;
  dladdr(&listener, &self);
  return dladdr(code, &found) != 0 && found.dli_fbase == self.dli_fbase ? found.dli_sname : nullptr;
}

/// The outermost, since one function of the stand-in may be written with another.
const char* function_called() {
  void* returns[24];
  const char* called = "CUDA";
  for (int i = 0, count = backtrace(returns, 24); i < count; ++i) {
    const char* name = own_name(static_cast<char*>(returns[i]) - 1);
    if (char capital[2]; name != nullptr && (std::sscanf(name, "cuda%1[A-Z]", capital) == 1 ||
                                             std::sscanf(name, "cublas%1[A-Z]", capital) == 1 ||
                                             std::sscanf(name, "cu%1[A-Z]", capital) == 1))
      called = name;
  }
  return called;
}

void deliver(const Record& record) {
  // On a thread of the user's own, the listener would wait for Python's lock, which the caller holds.
  if (pthread_equal(pthread_self(), caller) == 0 && PyGILState_Check() == 0) {
    if (!is_entered) abandon();
    return void(has_stray_request = true);
  }
  const std::string bytes = serialized(record);
  if (!listener(bytes.data(), bytes.size(), function_called()) && std::uncaught_exceptions() == 0) abandon();
}

void abandon() { throw Abandoned(); }

// The search goes on to the libraries that the extension needs, among which are PyTorch's own copies of CUDA.
void* own_function(const char* name) {
  Dl_info self;
  dladdr(&listener, &self);
  void* function = dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
  return own_name(function) != nullptr ? function : nullptr;
}

}  // namespace

extern "C" {

void kerneq_tell(const char* job, std::size_t bytes) {
  for (const Record& request : records_in({job, bytes})) learn(request);
}

/// What is linked in the place of a function that is not modelled calls this.
int kerneq_lacks(const char* function) {
  deliver({Verb::gave_up, {}, std::string("calls ") + function + ", which is not modelled"});
  return cudaErrorUnknown;
}

/// Comes before each call of a function of the module. The listener stays, for the methods of what it returns.
void kerneq_enter(Listener given, int given_capability) {
  listener = given;
  caller = pthread_self();
  capability = given_capability;
  requests = 0;
  is_entered = true;
}

/// Comes after it.
void kerneq_leave() {
  without_throwing([] {
    if (has_stray_request.exchange(false)) not_modelled("CUDA from several threads");
    return note(Verb::returned);
  });
  is_entered = false;
}

// The linker keeps the constructors of the user's globals from the loader, since they may call CUDA.
extern void (*kerneq_first_constructor[])();
extern void (*kerneq_constructors_end[])();

void kerneq_construct() try {
  for (auto constructor = kerneq_first_constructor; constructor != kerneq_constructors_end; ++constructor) {
    (*constructor)();
  }
} catch (...) {
  without_throwing([]() -> cudaError_t { give_up("throws an exception as it is loaded"); });
}

}  // extern "C"
