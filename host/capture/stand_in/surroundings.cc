// Keeps a whole program from the machine's luck, and the machine from the program's made-up results.
//
// Every run gets the same seeds, so that two runs have the same inputs. A file that the program opens for writing is a
// copy in TMPDIR.
#include <cstdarg>
#include <filesystem>
#include <random>

namespace {

template <class Function>
Function* in_the_c_library(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

std::string diverted(const char* path, bool is_written, bool is_emptied) {
  namespace fs = std::filesystem;
  static auto& copies = *new std::map<fs::path, std::string>;
  static bool is_diverting = false;
  if (!is_whole_program || path == nullptr || is_diverting) return path != nullptr ? path : "";
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  if (const auto known = copies.find(real); known != copies.end()) return known->second;
  const bool is_file =
      fs::exists(real, error) ? fs::is_regular_file(real, error) : fs::exists(real.parent_path(), error);
  if (!is_written || !is_file) return path;
  const fs::path copy =
      fs::temp_directory_path(error) / (std::to_string(getpid()) + "-" + std::to_string(copies.size()));
  is_diverting = true;
  if (!is_emptied) fs::copy_file(real, copy, error);
  is_diverting = false;
  return copies[real] = copy;
}

}  // namespace

extern "C" {

std::FILE* fopen(const char* path, const char* mode) {
  const std::string own = diverted(path, std::strpbrk(mode, "wa+") != nullptr, mode[0] == 'w');
  return in_the_c_library<std::FILE*(const char*, const char*)>("fopen64")(own.c_str(), mode);
}
std::FILE* fopen64(const char* path, const char* mode) { return fopen(path, mode); }

int open(const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const int mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;
  va_end(rest);
  return openat(AT_FDCWD, diverted(path, (flags & O_ACCMODE) != O_RDONLY, (flags & O_TRUNC) != 0).c_str(), flags, mode);
}
int open64(const char* path, int flags, ...) __attribute__((alias("open")));

std::time_t time(std::time_t* also) noexcept {
  constexpr std::time_t kStart = 1'700'000'000;
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  static const timespec first = now;
  const std::time_t seconds =
      is_whole_program ? kStart + now.tv_sec - first.tv_sec - (now.tv_nsec < first.tv_nsec) : now.tv_sec;
  return also != nullptr ? *also = seconds : seconds;
}

}  // extern "C"

std::random_device::result_type std::random_device::_M_getval() {
  static std::mt19937 numbers;
  return numbers();
}
