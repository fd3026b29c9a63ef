#include "lower/own_source.h"

#include "base/files.h"
#include "lower/cache.h"
#include "lower/digest.h"
#include "lower/maths.h"
#include "lower/process.h"

namespace kerneq::lower {
namespace {

/// Whether `file` now holds the text. One that does already is left alone, since another check may be compiling it.
bool place_source(const std::filesystem::path& file, std::string_view text) try {
  if (exists(file) && read_file(file, kMaxSourceBytes) == text) return true;
  create_directories(file.parent_path());
  AtomicFile draft(file);
  draft.write(text);
  draft.commit();
  return true;
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace

Ptx compile_own_source(std::string_view source, std::vector<std::string> flags, const Options& options,
                       const Budget& budget) {
  // A cache entry belongs to a path, so the source is kept in the cache where that can be done.
  const std::filesystem::path cache = cache_folder(options.cache);
  const std::string name = digest(source) + ".cu";
  Launch launch;
  launch.source = cache / "sources" / name;
  launch.flags = std::move(flags);
  launch.flags.push_back("-D" + std::string(kWithoutPrelude));
  std::optional<ScratchFolder> scratch;
  if (cache.empty() || !place_source(launch.source, source)) {
    launch.source = scratch.emplace().path() / name;
    place_source(launch.source, source);
  }
  return to_ptx(launch, options, budget);
}

}  // namespace kerneq::lower
