#include "base/files.h"

#include <fmt/core.h>

#include <cerrno>
#include <memory>
#include <random>
#include <system_error>
#include <utility>

namespace kerneq {

std::string read_file(const std::filesystem::path& file, std::uint64_t max_bytes, const Location& named_at) {
  const auto refuse = [&](const std::string& why) {
    return InputError(named_at, fmt::format("cannot read {}: {}", file.string(), why));
  };
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(file, error);
  if (error) throw refuse(error == std::errc::not_supported ? "it is not a regular file" : error.message());
  if (size > max_bytes) throw refuse(fmt::format("it is larger than the limit of {} MiB", max_bytes >> 20U));

  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.c_str(), "rbe"), &std::fclose);
  if (!stream) throw refuse(std::generic_category().message(errno));
  std::string text(size, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), stream.get()));
  if (std::ferror(stream.get()) != 0) throw refuse(std::generic_category().message(errno));
  return text;
}

AtomicFile::AtomicFile(std::filesystem::path file)
    : file_(std::move(file)), draft_(fmt::format("{}.{:08x}.part", file_.string(), std::random_device()())) {
  // Renaming would replace a device or a pipe instead of writing to it.
  if (std::error_code error; exists(file_, error) && !is_regular_file(file_, error)) {
    throw InputError({}, fmt::format("cannot write {}: it is not a regular file", file_.string()));
  }
  stream_ = std::fopen(draft_.c_str(), "wbxe");
  if (stream_ == nullptr) fail();
}

AtomicFile::~AtomicFile() {
  if (stream_ != nullptr) std::fclose(stream_);
  std::remove(draft_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) fail();
}

void AtomicFile::commit() {
  if (std::fclose(std::exchange(stream_, nullptr)) != 0 || std::rename(draft_.c_str(), file_.c_str()) != 0) fail();
}

void AtomicFile::fail() const {
  const std::string why = std::generic_category().message(errno);
  throw InputError({}, fmt::format("cannot write {}: {}", file_.string(), why));
}

void write_file(const std::filesystem::path& file, std::string_view text) {
  std::error_code told_by_the_file;
  create_directories(file.parent_path(), told_by_the_file);
  AtomicFile draft(file);
  draft.write(text);
  draft.commit();
}

}  // namespace kerneq
