#include "lower/cache.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "base/files.h"
#include "lower/digest.h"
#include "lower/maths.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;

/// Change this when the layout of an entry, or what is done to nvcc's output, changes.
constexpr std::string_view kFormat = "kerneq 1";
constexpr std::size_t kDigestLength = 32;

}  // namespace

fs::path cache_folder(const fs::path& chosen) {
  if (!chosen.empty()) return chosen;
  if (const std::string own = environment("KERNEQ_CACHE_DIR"); !own.empty()) return own;
  if (const std::string caches = environment("XDG_CACHE_HOME"); !caches.empty()) return caches + "/kerneq";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/kerneq";
}

CacheEntry::CacheEntry(const fs::path& folder, Invocation invocation, std::string_view source)
    : invocation_(std::move(invocation)), source_digest_(digest(source)) {
  const fs::path root = cache_folder(folder);
  if (root.empty()) return;
  file_ = root / digest(fmt::format("{} {} {} {}", kFormat, digest(maths_prelude()),
                                    source_digest_ + invocation_.generated, digest_of_command(invocation_)));
}

CacheEntry::Claim::Claim(const CacheEntry& entry, const Budget& budget) {
  constexpr auto kPause = std::chrono::milliseconds(5);
  if (entry.file_.empty()) return;
  std::error_code ignored;
  create_directories(entry.file_.parent_path(), ignored);
  name_ = entry.file_.string() + ".lock";
  file_.reset(std::fopen(name_.c_str(), "ae"));
  while (file_ && flock(fileno(file_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    budget.poll();
    std::this_thread::sleep_for(kPause);
  }
}

CacheEntry::Claim::~Claim() {
  std::error_code ignored;
  if (file_) remove(name_, ignored);
}

// An entry is a digest of the rest, and then, with a zero byte between them: the digest of the inputs, their names, the
// PTX, the warnings and any binary.
std::optional<Compiled> CacheEntry::load() const try {
  if (file_.empty() || !exists(file_)) return std::nullopt;
  std::string body = read_file(file_, 2 * kMaxSourceBytes);
  const std::string checksum = body.substr(0, kDigestLength);
  if (digest(body.erase(0, kDigestLength)) != checksum) return std::nullopt;
  std::vector<std::string> parts = absl::StrSplit(body, absl::MaxSplits('\0', 4));
  if (parts.size() < 4) return std::nullopt;
  Compiled compiled{.ptx = std::move(parts[2]), .warnings = parts[3], .inputs = absl::StrSplit(parts[1], '\n')};
  if (digest_of_inputs(invocation_, compiled.inputs) != parts[0]) return std::nullopt;
  if (parts.size() > 4) compiled.binary = std::move(parts[4]);
  return compiled;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

void CacheEntry::store(const Compiled& compiled) const try {
  if (file_.empty() || compiled.inputs_changed) return;
  if (!invocation_.source.empty() && digest(read_file(invocation_.source, kMaxSourceBytes)) != source_digest_) return;
  const std::string body = digest_of_inputs(invocation_, compiled.inputs) + '\0' +
                           absl::StrJoin(compiled.inputs, "\n") + '\0' + compiled.ptx + '\0' + compiled.warnings +
                           '\0' + compiled.binary;
  create_directories(file_.parent_path());
  AtomicFile entry(file_);
  entry.write(digest(body));
  entry.write(body);
  entry.commit();
} catch (const std::runtime_error&) {
  return;  // The next check compiles again.
}

}  // namespace kerneq::lower
