#include "lower/store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "base/files.h"
#include "base/sizes.h"
#include "lower/digest.h"
#include "lower/toolkit.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kDefaultLimit = std::uint64_t{2} << 30U;
constexpr std::uint64_t kBlockBytes = 4096;
constexpr std::size_t kDigestLength = 32;

/// Has a byte for each block in the store. Appending is atomic, so writers keep the total with no lock and no listing.
constexpr const char* kTally = ".tally";

std::uint64_t blocks_for(std::uint64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes; }

std::uint64_t size_or_zero(const fs::path& file) {
  struct stat status {};
  return lstat(file.c_str(), &status) == 0 ? status.st_size : 0;
}

std::uint64_t size_limit() {
  const std::string text = environment("KERNEQ_CACHE_SIZE");
  if (const std::optional<std::uint64_t> limit = text.empty() ? kDefaultLimit : parse_size(text)) return *limit;
  throw InputError({}, fmt::format("KERNEQ_CACHE_SIZE is \"{}\", which is not a size such as 500M or 2G", text));
}

fs::path cache_folder(const fs::path& chosen) {
  if (!chosen.empty()) return chosen;
  if (const std::string own = environment("KERNEQ_CACHE_DIR"); !own.empty()) return own;
  if (const std::string caches = environment("XDG_CACHE_HOME"); !caches.empty()) return caches + "/kerneq";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/kerneq";
}

}  // namespace

Store::Store(const fs::path& chosen) : folder_(cache_folder(chosen)), limit_(size_limit()) {
  if (!folder_.empty()) folder_ /= "kerneq-entries";
}

// A file is a digest of its body, and then the body.
std::optional<std::string> Store::read(const std::string& name) const try {
  const fs::path file = folder_ / name;
  if (folder_.empty() || !exists(file)) return std::nullopt;
  std::string body = read_file(file, 2 * kMaxSourceBytes);
  const std::string checksum = body.substr(0, kDigestLength);
  if (digest(body.erase(0, kDigestLength)) != checksum) return std::nullopt;
  utimensat(AT_FDCWD, file.c_str(), nullptr, 0);
  return body;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

void Store::write(const std::string& name, std::string_view body) const try {
  if (folder_.empty() || body.size() > limit_) return;
  create_directories(folder_);
  AtomicFile entry(folder_ / name);
  entry.write(digest(body));
  entry.write(body);
  entry.commit();
  std::ofstream tally(folder_ / kTally, std::ios::app);
  tally << std::string(blocks_for(kDigestLength + body.size()), '\0') << std::flush;
  if (!tally || size_or_zero(folder_ / kTally) >= limit_ / kBlockBytes) trim();
} catch (const std::runtime_error&) {
  return;  // The next check does the work again.
}

// Leaves a tenth of the limit free, so that the folder is listed only after many writes.
void Store::trim() const {
  struct Entry {
    fs::file_time_type used;
    std::uint64_t blocks;
    fs::path file;
  };
  const fs::path tally = folder_ / kTally;
  const std::uint64_t tally_before = size_or_zero(tally);
  std::vector<Entry> entries;
  std::uint64_t blocks = 0;
  std::error_code vanished;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
    if (file.path() == tally) continue;
    entries.push_back({file.last_write_time(vanished), blocks_for(size_or_zero(file)), file});
    blocks += entries.back().blocks;
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (blocks * kBlockBytes <= limit_ - limit_ / 10) break;
    if (unlink(entry.file.c_str()) == 0 || errno == ENOENT) blocks -= entry.blocks;
  }
  const std::uint64_t added_meanwhile = std::max(size_or_zero(tally), tally_before) - tally_before;
  resize_file(tally, blocks + added_meanwhile);
}

}  // namespace kerneq::lower
