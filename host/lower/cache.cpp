#include "lower/cache.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>

#include "base/files.h"
#include "lower/digest.h"
#include "lower/fp8.h"
#include "lower/maths.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;

/// Change this when the layout of an entry, or what is done to nvcc's output, changes.
constexpr std::string_view kFormat = "kerneq 2";
constexpr std::size_t kDigestLength = 32;

// A file is a digest of its body, and then the body.
std::optional<std::string> read_body(const fs::path& file) try {
  if (file.empty() || !exists(file)) return std::nullopt;
  std::string body = read_file(file, 2 * kMaxSourceBytes);
  const std::string checksum = body.substr(0, kDigestLength);
  if (digest(body.erase(0, kDigestLength)) != checksum) return std::nullopt;
  return body;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

void write_body(const fs::path& file, std::string_view body) try {
  create_directories(file.parent_path());
  AtomicFile entry(file);
  entry.write(digest(body));
  entry.write(body);
  entry.commit();
} catch (const std::runtime_error&) {
  return;  // The next check does the work again.
}

}  // namespace

fs::path cache_folder(const fs::path& chosen) {
  if (!chosen.empty()) return chosen;
  if (const std::string own = environment("KERNEQ_CACHE_DIR"); !own.empty()) return own;
  if (const std::string caches = environment("XDG_CACHE_HOME"); !caches.empty()) return caches + "/kerneq";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/kerneq";
}

std::string remembered(const fs::path& folder, std::string_view key, const std::function<std::string()>& make) {
  const fs::path root = cache_folder(folder);
  if (root.empty()) return make();
  const fs::path file = root / digest(key);
  if (std::optional<std::string> known = read_body(file)) return std::move(*known);
  std::string made = make();
  write_body(file, made);
  return made;
}

CacheEntry::CacheEntry(const fs::path& folder, Invocation invocation, std::string_view source)
    : invocation_(std::move(invocation)),
      source_digest_(digest(source)),
      command_digest_(digest_of_command(invocation_)) {
  const fs::path root = cache_folder(folder);
  if (root.empty() || !command_digest_) return;
  file_ = root / digest(fmt::format("{} {} {} {} {}", kFormat, maths_prelude(), kFp8Header,
                                    source_digest_ + invocation_.generated, *command_digest_));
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

// With a zero byte between them, an entry has: the digest of the inputs, the three lists of its `Lookups`, the PTX, the
// warnings and any binary.
std::optional<Compiled> CacheEntry::load() const try {
  constexpr int kParts = 7;
  std::vector<std::string> parts = absl::StrSplit(read_body(file_).value_or(""), absl::MaxSplits('\0', kParts - 1));
  if (parts.size() != kParts) return std::nullopt;
  const auto list = [&](std::size_t i) -> std::vector<std::string> {
    return absl::StrSplit(parts[i], '\n', absl::SkipEmpty());
  };
  if (digest_of_inputs({list(1), list(2), list(3)}) != parts[0]) return std::nullopt;
  return Compiled{std::move(parts[4]), std::move(parts[5]), list(1), std::move(parts[6])};
} catch (const std::runtime_error&) {
  return std::nullopt;
}

void CacheEntry::store(const Compiled& compiled) const try {
  const std::optional<Lookups> lookups = file_.empty() ? std::nullopt : lookups_of(invocation_, compiled);
  if (!lookups) return;
  const std::string inputs_digest = digest_of_inputs(*lookups);
  // Only now can it be seen that the digests are of what nvcc read.
  const auto is_new = [&](const std::string& file) { return change_time(file) > compiled.started; };
  if (std::ranges::any_of(files_found(*lookups), is_new) || digest_of_command(invocation_) != command_digest_) return;
  if (!invocation_.source.empty() && digest(read_file(invocation_.source, kMaxSourceBytes)) != source_digest_) return;
  std::string body = inputs_digest + '\0';
  for (const auto* list : {&lookups->files, &lookups->folders, &lookups->names})
    body += absl::StrJoin(*list, "\n") + '\0';
  write_body(file_, body + compiled.ptx + '\0' + compiled.warnings + '\0' + compiled.binary);
} catch (const std::runtime_error&) {
  return;  // The next check compiles again.
}

}  // namespace kerneq::lower
