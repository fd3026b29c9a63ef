// The records are those of PKWARE's APPNOTE, section 4.3.
#include "report/zip.h"

#include <array>
#include <new>

namespace kerneq::report {
namespace {

constexpr std::uint64_t kZip64Version = 45;
constexpr std::uint64_t kSizesFollowData = 8;
constexpr std::uint64_t kFirstOfJanuary1980 = 0x21;
constexpr std::uint64_t kSeeZip64Field = ~std::uint64_t{0};

std::string u16(std::uint64_t value) { return little_endian(value, 2); }
std::string u32(std::uint64_t value) { return little_endian(value, 4); }
std::string u64(std::uint64_t value) { return little_endian(value, 8); }

std::string zip64_field(const std::string& sizes) { return u16(1) + u16(sizes.size()) + sizes; }

}  // namespace

std::string little_endian(std::uint64_t value, std::size_t width) {
  std::string bytes;
  for (; bytes.size() < width; value >>= 8U) bytes += static_cast<char>(value);
  return bytes;
}

ZipWriter::ZipWriter(const std::filesystem::path& file) : file_(file) {
  constexpr int kMemoryLevel = 8;
  if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, kMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

ZipWriter::~ZipWriter() { deflateEnd(&stream_); }

/// What a member's local header and its directory entry have in common.
std::string ZipWriter::member_fields(std::uint32_t crc, std::size_t extra_bytes) const {
  return u16(kZip64Version) + u16(kSizesFollowData) + u16(Z_DEFLATED) + u16(0) + u16(kFirstOfJanuary1980) + u32(crc) +
         u32(kSeeZip64Field) + u32(kSeeZip64Field) + u16(name_.size()) + u16(extra_bytes);
}

void ZipWriter::open_member(const std::string& name) {
  name_ = name;
  start_ = file_.size();
  crc_ = 0;
  deflateReset(&stream_);
  const std::string extra = zip64_field(u64(0) + u64(0));
  file_.write("PK\3\4" + member_fields(0, extra.size()) + name_ + extra);
}

void ZipWriter::write(std::string_view bytes) {
  crc_ = static_cast<std::uint32_t>(crc32_z(crc_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
  compress(bytes, Z_NO_FLUSH);
}

void ZipWriter::compress(std::string_view bytes, int flush) {
  stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_.avail_in = static_cast<uInt>(bytes.size());
  std::array<char, 16384> buffer{};
  do {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = buffer.size();
    deflate(&stream_, flush);
    file_.write({buffer.data(), buffer.size() - stream_.avail_out});
  } while (stream_.avail_out == 0);
}

void ZipWriter::close_member() {
  compress({}, Z_FINISH);
  file_.write("PK\7\10" + u32(crc_) + u64(stream_.total_out) + u64(stream_.total_in));
  const std::string extra = zip64_field(u64(stream_.total_in) + u64(stream_.total_out) + u64(start_));
  const std::string no_comment_or_attributes(10, '\0');
  directory_ += "PK\1\2" + u16(kZip64Version) + member_fields(crc_, extra.size()) + no_comment_or_attributes +
                u32(kSeeZip64Field) + name_ + extra;
  ++members_;
}

void ZipWriter::commit() {
  const std::uint64_t start = file_.size();
  file_.write(directory_);
  // NumPy knows an empty archive by its first bytes, which must be those of the plain end record.
  const std::uint64_t marker = members_ == 0 ? 0 : kSeeZip64Field;
  if (members_ != 0) {
    const std::string end = u16(kZip64Version) + u16(kZip64Version) + u64(0) + u64(members_) + u64(members_) +
                            u64(directory_.size()) + u64(start);
    file_.write("PK\6\6" + u64(end.size()) + end);
    file_.write("PK\6\7" + u32(0) + u64(start + directory_.size()) + u32(1));
  }
  file_.write("PK\5\6" + u32(0) + u32(marker) + u64(marker) + u16(0));
  file_.commit();
}

}  // namespace kerneq::report
