// A failed `assert` of the host code becomes the reason for `unknown`, with its text and its line.
#include <csetjmp>
#include <cstdlib>

namespace {

/// Where a failed `assert` goes on if the process is to live. No exception can take it there, since the C library
/// declares that it throws none. So the destructors on the way are not run, as they are not when it aborts.
thread_local std::jmp_buf* after_failed_assert = nullptr;

}  // namespace

extern "C" void __assert_fail(const char* condition, const char* file, unsigned line, const char* function) noexcept {
  const std::string place = std::string(file) + ":" + std::to_string(line);
  without_throwing([&]() -> cudaError_t { give_up("fails the assert `" + std::string(condition) + "` at " + place); });
  if (after_failed_assert != nullptr) std::longjmp(*after_failed_assert, 1);
  std::fprintf(stderr, "%s: %s: Assertion `%s' failed.\n", place.c_str(), function != nullptr ? function : "",
               condition);
  std::abort();
}
