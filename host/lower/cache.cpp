#include "lower/cache.h"

#include <absl/strings/escaping.h>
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
constexpr std::string_view kFormat = "kerneq 4";

}  // namespace

std::string remembered(const fs::path& folder, std::string_view key, const std::function<std::string()>& make) {
  const Store store(folder);
  const std::string name = digest(key);
  if (std::optional<std::string> known = store.read(name)) return std::move(*known);
  std::string made = make();
  store.write(name, made);
  return made;
}

CacheEntry::CacheEntry(const fs::path& folder, Invocation invocation, std::string_view source)
    : store_(folder),
      invocation_(std::move(invocation)),
      source_digest_(digest(source)),
      command_digest_(digest_of_command(invocation_)) {
  if (store_.folder().empty() || !command_digest_) return;
  name_ = digest(fmt::format("{} {} {}{} {} {}", kFormat, maths_prelude(), kFp8Header, kSubByteHeader,
                             source_digest_ + invocation_.generated, *command_digest_));
}

CacheEntry::Claim::Claim(const CacheEntry& entry, const Budget& budget) {
  constexpr auto kPause = std::chrono::milliseconds(5);
  if (entry.name_.empty()) return;
  std::error_code ignored;
  create_directories(entry.store_.folder(), ignored);
  name_ = entry.store_.folder() / (entry.name_ + ".lock");
  file_.reset(std::fopen(name_.c_str(), "ae"));
  while (file_ && flock(fileno(file_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    budget.poll();
    std::this_thread::sleep_for(kPause);
  }
}

CacheEntry::Claim::~Claim() {
  std::error_code ignored;
  if (!file_) return;
  remove(name_, ignored);
  remove(name_.parent_path(), ignored);  // if it is empty
}

// With a zero byte between them, an entry has: the digest of the inputs, the three lists of its `Lookups`, the PTX, the
// warnings and any binary.
std::optional<Compiled> CacheEntry::load() const try {
  constexpr int kParts = 7;
  if (name_.empty()) return std::nullopt;
  std::vector<std::string> parts = absl::StrSplit(store_.read(name_).value_or(""), absl::MaxSplits('\0', kParts - 1));
  if (parts.size() != kParts) return std::nullopt;
  const auto list = [&](std::size_t i) {
    std::vector<std::string> paths = absl::StrSplit(parts[i], '\n', absl::SkipEmpty());
    for (std::string& path : paths) absl::CUnescape(std::string(path), &path);
    return paths;
  };
  if (digest_of_inputs({list(1), list(2), list(3)}) != parts[0]) return std::nullopt;
  return Compiled{std::move(parts[4]), std::move(parts[5]), list(1), std::move(parts[6])};
} catch (const std::runtime_error&) {
  return std::nullopt;
}

void CacheEntry::store(const Compiled& compiled) const try {
  const std::optional<Lookups> lookups = name_.empty() ? std::nullopt : lookups_of(invocation_, compiled);
  if (!lookups) return;
  const std::string inputs_digest = digest_of_inputs(*lookups);
  // Only now can it be seen that the digests are of what nvcc read.
  const auto is_new = [&](const std::string& file) { return change_time(file) > compiled.started; };
  if (std::ranges::any_of(files_found(*lookups), is_new) || digest_of_command(invocation_) != command_digest_) return;
  if (!invocation_.source.empty() && digest(read_file(invocation_.source, kMaxSourceBytes)) != source_digest_) return;
  std::string body = inputs_digest + '\0';
  for (const auto* list : {&lookups->files, &lookups->folders, &lookups->names}) {
    for (const std::string& path : *list) body += absl::CEscape(path) + '\n';
    body += '\0';
  }
  store_.write(name_, body + compiled.ptx + '\0' + compiled.warnings + '\0' + compiled.binary);
} catch (const std::runtime_error&) {
  return;  // The next check compiles again.
}

}  // namespace kerneq::lower
