// Reading a whole file, and writing one so that nobody ever sees half of it.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>

#include "kerneq/error.h"

namespace kerneq {

/// Throws `InputError`, blaming `named_at`, unless `file` is a readable regular file of at most `max_bytes`.
[[nodiscard]] std::string read_file(const std::filesystem::path& file, std::uint64_t max_bytes,
                                    const Location& named_at = {});

/// Writes the file whole, and makes the folders that it lies in. Throws `InputError` if it cannot.
void write_file(const std::filesystem::path& file, std::string_view text);

/// A file that gets its name at `commit`, and otherwise leaves nothing behind. Every failure is an `InputError`.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path file);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();
  /// For a library that does the writing itself, in place of `write`. It must close the draft before `commit`.
  [[nodiscard]] const std::string& draft() const { return draft_; }
  /// Throws the error that `errno` stands for.
  [[noreturn]] void fail() const;

 private:
  std::filesystem::path file_;
  std::string draft_;
  std::FILE* stream_ = nullptr;
};

}  // namespace kerneq
