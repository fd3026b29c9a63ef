// Writes a ZIP archive as a stream, in constant memory. Every size is in ZIP64 form, so there is no limit on them.
#pragma once

#include <zlib.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/files.h"

namespace kerneq::report {

class ZipWriter {
 public:
  explicit ZipWriter(const std::filesystem::path& file);
  ZipWriter(const ZipWriter&) = delete;
  ZipWriter& operator=(const ZipWriter&) = delete;
  ~ZipWriter();

  void open_member(const std::string& name);
  /// Takes less than 4 GiB at a time.
  void write(std::string_view bytes);
  void close_member();
  /// Until this is called, the archive does not exist.
  void commit();

 private:
  void compress(std::string_view bytes, int flush);
  [[nodiscard]] std::string member_fields(std::uint32_t crc, std::size_t extra_bytes) const;

  AtomicFile file_;
  z_stream stream_{};
  std::string directory_;
  std::uint64_t members_ = 0;
  std::string name_;
  std::uint64_t start_ = 0;
  std::uint32_t crc_ = 0;
};

/// The low `width` bytes of `value`, least significant first.
[[nodiscard]] std::string little_endian(std::uint64_t value, std::size_t width);

}  // namespace kerneq::report
