#include "lower/digest.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <set>

#include "base/files.h"
#include "lower/flags.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

/// Those that nvcc, its profile, GCC and Clang read.
constexpr std::array kVariables{
    "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",  "NVCC_CCBIN",          "INCLUDES",      "SYSTEM_INCLUDES",
    "LIBRARIES",          "CUDAFE_FLAGS",       "NVVM_FLAGS",          "PTXAS_FLAGS",   "CPATH",
    "C_INCLUDE_PATH",     "CPLUS_INCLUDE_PATH", "GCC_EXEC_PREFIX",     "COMPILER_PATH", "LIBRARY_PATH",
    "LD_RUN_PATH",        "SOURCE_DATE_EPOCH",  "CCC_OVERRIDE_OPTIONS"};

/// What a flag may have before a path, with nothing between them.
constexpr std::array<std::string_view, 3> kPathPrefixes{"@", "-B", "-T"};
constexpr std::array kCompilers{"gcc", "g++", "cc1plus"};
constexpr std::array kClocks{"__DATE__", "__TIME__", "__TIMESTAMP__"};

bool is_file(const fs::path& path) {
  std::error_code error;
  return is_regular_file(path, error);
}

fs::path path_in(const Invocation& invocation, std::string_view word) {
  for (const std::string_view prefix : kPathPrefixes) {
    if (word.starts_with(prefix)) word.remove_prefix(prefix.size());
  }
  return invocation.folder / word;
}

/// Splits in several ways, since a path may hold spaces. A word too many costs nothing but a look.
void add_words(const std::string& text, std::vector<std::string>& words) {
  const auto split = [&](const char* separators) -> std::vector<std::string> {
    return absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipWhitespace());
  };
  std::ranges::move(split(" \t\r\n,=:\"'"), std::back_inserter(words));
  for (std::string& part : split("\r\n,=\"'")) {
    if (absl::StrContains(part, ' ')) words.push_back(std::move(part));
  }
  if (text.starts_with('/') && words.back() != text) words.push_back(text);
}

std::string_view after_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

/// Adds the header that `text` starts by naming, if it does.
bool add_header(std::string_view text, Names& names) {
  if (!text.starts_with('<') && !text.starts_with('"')) return false;
  names.emplace(text.substr(1, text.find_first_of(">\"\n", 1) - 1));
  return true;
}

/// Adds what `#include` and `__has_include` name. Returns false if a macro makes what the latter asks about.
bool add_named_headers(std::string_view text, Names& names) {
  constexpr std::string_view kWord = "include";
  bool is_plain = true;
  for (std::size_t at = text.find(kWord); at != std::string_view::npos; at = text.find(kWord, at + 1)) {
    std::string_view rest = text.substr(at + kWord.size());
    if (rest.starts_with("_next")) rest.remove_prefix(5);
    rest = after_blanks(rest);
    if (text.substr(0, at).ends_with("__has_") && rest.starts_with('(')) {
      is_plain &= add_header(after_blanks(rest.substr(1)), names);
    } else {
      add_header(rest, names);
    }
  }
  return is_plain;
}

bool has_hidden_input(std::string_view text) {
  const auto has = [&](const char* word) { return text.find(word) != std::string_view::npos; };
  return std::ranges::any_of(kClocks, has) || has(".incbin") || has("#embed");
}

/// A process that makes many checks reads a header again only if it has been touched. A file that was changed within
/// the last tick of the file system's clock could change again unseen.
std::string digest_of_file(const std::string& file) {
  using Version = std::array<std::int64_t, 4>;
  constexpr std::time_t kLongestTick = 3;
  static std::mutex mutex;
  static std::map<std::string, std::pair<Version, std::string>> known;
  struct stat status {};
  if (stat(file.c_str(), &status) != 0 || status.st_ctim.tv_sec + kLongestTick > std::time(nullptr))
    return digest(read_file(file, kMaxSourceBytes));
  const Version version{static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_ctim.tv_sec,
                        status.st_ctim.tv_nsec};
  const std::scoped_lock lock(mutex);
  auto& entry = known[file];
  if (entry.first != version) entry = {version, digest(read_file(file, kMaxSourceBytes))};
  return entry.second;
}

}  // namespace

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string identity(const fs::path& program) {
  std::error_code error;
  const fs::path file = canonical(program, error);
  if (error) return "none\n";
  return fmt::format("{} {} {}\n", file.string(), file_size(file, error),
                     last_write_time(file, error).time_since_epoch().count());
}

std::vector<std::string> option_words(const Invocation& invocation) {
  std::vector<std::string> words;
  for (const std::string& flag : all_flags(invocation.flags, invocation.folder)) add_words(flag, words);
  for (const char* variable : kVariables) add_words(environment(variable), words);
  // The other tools take files of options too. Some take a list, so any later word may be one.
  bool may_be_options = false;
  Names seen;
  for (std::size_t i = 0; i < words.size(); ++i) {
    may_be_options |= words[i] == "--options-file" || words[i] == "-optf" || words[i].starts_with('@');
    const fs::path file = path_in(invocation, words[i]);
    if (!may_be_options || !is_file(file) || !seen.insert(file).second) continue;
    const std::string text = read_file(file, kMaxSourceBytes);
    if (text.find('\0') == std::string::npos) add_words(text, words);
  }
  return words;
}

std::optional<std::string> digest_of_command(const Invocation& invocation) {
  std::string text = digest(invocation.source.string()) + digest(invocation.folder.string());
  for (const std::string& flag : all_flags(invocation.flags, invocation.folder)) text += digest(flag);
  for (const char* variable : kVariables) text += digest(environment(variable));
  const fs::path root = weakly_canonical(invocation.nvcc).parent_path().parent_path();
  text += identity(invocation.nvcc) + identity(root / "nvvm/bin/cicc") + identity(root / "bin/nvcc.profile");
  for (const char* compiler : kCompilers) text += identity(find_on_path(compiler).value_or(""));
  text += identity(zig_for(invocation).value_or(""));

  const std::vector<std::string> words = option_words(invocation);
  const bool links = invocation.product == Product::library;
  const bool has_own_libraries = !environment("LIBRARY_PATH").empty() || std::ranges::any_of(words, [](auto& word) {
    return word.starts_with("-L") || word == "--library-path";
  });
  for (const std::string& word : words) {
    if (has_hidden_input(word) || absl::StrContains(word, "__has_include")) return std::nullopt;
    const fs::path path = path_in(invocation, word);
    // nvcc lists the headers of only one source.
    const std::string extension = path.extension();
    const bool is_source = extension.starts_with(".c") && !extension.ends_with('h') && is_file(path);
    const bool is_library = (word.starts_with("-l") && word != "-lineinfo") || word == "--library";
    if (links && (is_source || (is_library && has_own_libraries))) return std::nullopt;
    if (is_file(path)) {
      text += access(path.c_str(), X_OK) == 0 ? identity(path) : "";
      text += fs::file_size(path) <= kMaxSourceBytes ? digest_of_file(path) : identity(path);
    } else if (!word.starts_with('-') || word.starts_with("-B")) {
      // It may name a host compiler, or the folder of one.
      text += identity(find_on_path(word).value_or(""));
      for (const char* compiler : kCompilers) text += identity(path / compiler);
    }
  }
  return digest(text);
}

std::optional<Lookups> lookups_of(const Invocation& invocation, const Compiled& compiled) {
  if (compiled.search_path.empty()) return std::nullopt;
  const std::string toolkit = weakly_canonical(invocation.nvcc).parent_path().parent_path() / "";
  const std::optional<fs::path> zig = zig_for(invocation);
  std::vector<std::string> systems{"/usr/include/", "/usr/lib/", toolkit + "include/", toolkit + "targets/"};
  if (zig) systems.push_back(weakly_canonical(*zig).parent_path() / "");
  if (!invocation.framework.empty()) systems.push_back(weakly_canonical(invocation.framework) / "");
  Names folders(compiled.search_path.begin(), compiled.search_path.end());
  folders.insert(invocation.folder);
  Names names;
  if (!add_named_headers(invocation.generated, names)) return std::nullopt;
  for (const std::string& file : compiled.inputs) {
    folders.insert(fs::path(file).parent_path());
    const std::string text = read_file(file, kMaxSourceBytes);
    const bool is_plain = add_named_headers(text, names) && !has_hidden_input(text);
    // What the system's headers ask through macros is about each other.
    const std::string place = fs::weakly_canonical(file);
    const auto holds_it = [&](const std::string& system) { return place.starts_with(system); };
    if (!is_plain && std::ranges::none_of(systems, holds_it)) return std::nullopt;
  }
  // A flag or a macro may have named a file.
  for (const std::string& file : compiled.inputs) {
    for (const std::string& folder : folders) {
      const std::string prefix = fs::path(folder) / "";
      if (file.starts_with(prefix)) names.insert(file.substr(prefix.size()));
    }
  }
  names.erase("");
  return Lookups{compiled.inputs, {folders.begin(), folders.end()}, {names.begin(), names.end()}};
}

std::vector<std::string> files_found(const Lookups& lookups) {
  // Listing a folder is much quicker than asking it for each name.
  std::multimap<std::string_view, std::string_view> by_first_part;
  for (const std::string_view name : lookups.names) by_first_part.emplace(name.substr(0, name.find('/')), name);
  Names found;
  for (const std::string& folder : lookups.folders) {
    const auto look = [&](std::string_view first_part) {
      for (auto [name, end] = by_first_part.equal_range(first_part); name != end; ++name) {
        if (const fs::path file = fs::path(folder) / name->second; is_file(file)) found.insert(file);
      }
    };
    for (const char* unlisted : {"", ".", ".."}) look(unlisted);
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      look(entry->path().filename().native());
    }
  }
  return {found.begin(), found.end()};
}

std::string digest_of_inputs(const Lookups& lookups) {
  std::string text;
  for (const std::string& file : lookups.files) text += digest_of_file(file);
  return digest(text + absl::StrJoin(files_found(lookups), "\n"));
}

}  // namespace kerneq::lower
