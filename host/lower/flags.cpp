#include "lower/flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/plain_paths.h"
#include "lower/toolkit.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::string_view kBlanks = " \t\r\n";

/// What an option's value is.
enum class Takes : std::uint8_t { paths, headers, host_compiler, macros, host_options, option_files, tool_options };

struct Option {
  std::string_view name;
  std::string_view long_name;
  Takes takes;
};

constexpr std::array kOptions{
    Option{"-I", "--include-path", Takes::paths},
    Option{"-isystem", "--system-include", Takes::paths},
    Option{"-L", "--library-path", Takes::paths},
    Option{"-ldir", "--libdevice-directory", Takes::paths},
    Option{"-include", "--pre-include", Takes::headers},
    Option{"-ccbin", "--compiler-bindir", Takes::host_compiler},
    Option{"-D", "--define-macro", Takes::macros},
    Option{"-U", "--undefine-macro", Takes::macros},
    Option{"-Xcompiler", "--compiler-options", Takes::host_options},
    Option{"-optf", "--options-file", Takes::option_files},
    Option{"-Xlinker", "--linker-options", Takes::tool_options},
    Option{"-Xptxas", "--ptxas-options", Takes::tool_options},
};

/// One of `kOptions` with its value, or else any other word.
struct Flag {
  const Option* option = nullptr;
  std::string value;

  [[nodiscard]] bool takes(Takes kind) const { return option != nullptr && option->takes == kind; }
};

/// nvcc takes `-I a`, `-I=a`, and for an option of one letter `-Ia`.
std::vector<Flag> parse_flags(const Words& words) {
  std::vector<Flag> flags;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string head = word.substr(0, word.find('='));
    Flag flag{.value = word};
    for (const Option& option : kOptions) {
      if (head != option.name && head != option.long_name) {
        if (option.name.size() == 2 && word.starts_with(option.name)) flag = {&option, word.substr(2)};
      } else if (head != word) {
        flag = {&option, word.substr(head.size() + 1)};
      } else if (i + 1 < words.size()) {
        flag = {&option, words[++i]};
      }
    }
    flags.push_back(std::move(flag));
  }
  return flags;
}

/// `a,b` is one path if there is such a path, and otherwise nvcc's list.
Words paths_in(const std::string& value, const fs::path& folder) {
  std::error_code error;
  return exists(folder / value, error) ? Words{value} : split_quoted(value, ",");
}

/// `A=1,B` is nvcc's list of two macros, but `T=pair<int,int>` is one.
Words macros_in(const std::string& value) {
  const auto is_definition = [](const std::string& piece) {
    std::string name = piece.substr(0, piece.find('='));
    if (name.ends_with(')')) name = name.substr(0, name.find('('));
    const auto is_of_name = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    return !name.empty() && !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, is_of_name) &&
           std::ranges::count(piece, '"') % 2 == 0 && !piece.ends_with('\\');
  };
  Words macros = absl::StrSplit(value, ',');
  if (!std::ranges::all_of(macros, is_definition)) macros = {value};
  for (std::string& macro : macros) {
    // In `S=\"a\"` the quotes are escaped for nvcc, and in `S="a\"b"` for the compiler.
    const bool has_escaped_quotes = macro.find("\\\"") + 1 == macro.find('"');
    absl::StrReplaceAll({{"\\,", ","}, {"\\\"", has_escaped_quotes ? "\"" : "\\\""}}, &macro);
  }
  return macros;
}

/// At worst, a shell splits such text or strips its quotes, as the flag's author expects.
bool is_inert(std::string_view text) { return is_plain(text, "=:@%,[] \"'\\"); }

void require_inert(const std::string& text, std::string_view what, const Aliases& aliases) {
  if (is_inert(text)) return;
  throw InputError(aliases.named_at(),
                   fmt::format("{} has {}, which nvcc would give to a shell; only the value of -I, -isystem, -include, "
                               "-L, -ccbin, -D, -U or -Xcompiler may be such text",
                               what, text));
}

/// A word that is no option may be one more source.
std::string inert_word(const std::string& word, Aliases& aliases) {
  std::error_code error;
  if (word.starts_with('-') || !is_regular_file(aliases.folder() / word, error)) {
    require_inert(word, "a flag", aliases);
    return word;
  }
  if (fs::path(word).extension().native().starts_with(".c")) return aliases.of_source(word);
  const fs::path real = canonical(aliases.folder() / word);
  if (is_plain(real.native())) return real;
  throw InputError(aliases.named_at(),
                   fmt::format("nvcc would give the path {} to a shell; name a library with -L and -l", real.string()));
}

void add_with_files(const Words& words, const fs::path& folder, const Location& named_at, int depth, Words& all) {
  constexpr int kMostDepth = 15;
  constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 24U;
  if (depth > kMostDepth) throw InputError(named_at, "the files of options for nvcc name each other in a circle");
  for (const Flag& flag : parse_flags(words)) {
    if (!flag.takes(Takes::option_files)) {
      if (flag.option != nullptr) all.emplace_back(flag.option->name);
      all.push_back(flag.value);
      continue;
    }
    for (const std::string& file : paths_in(flag.value, folder)) {
      const Words more = split_quoted(read_file(folder / file, kMostBytes, named_at), kBlanks);
      add_with_files(more, folder, named_at, depth + 1, all);
    }
  }
}

}  // namespace

Words split_quoted(std::string_view text, std::string_view separators) {
  Words words(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (text[i] == '"') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && separators.find(text[i]) != std::string_view::npos) {
      words.emplace_back();
    } else {
      words.back() += text[i];
    }
  }
  std::erase(words, "");
  return words;
}

Words all_flags(const Words& flags, const fs::path& folder, const Location& named_at) {
  Words all;
  for (const Words& words : {split_quoted(environment("NVCC_PREPEND_FLAGS"), kBlanks), flags,
                             split_quoted(environment("NVCC_APPEND_FLAGS"), kBlanks)}) {
    add_with_files(words, folder, named_at, 0, all);
  }
  return all;
}

Words inert_flags(const Words& flags, Aliases& aliases) {
  Words inert;
  Words macros;
  for (const auto& [option, value] : parse_flags(flags)) {
    if (option == nullptr) {
      inert.push_back(inert_word(value, aliases));
      continue;
    }
    const auto add = [&, name = option->name](const std::string& text) {
      inert.insert(inert.end(), {std::string(name), text});
    };
    switch (option->takes) {
      case Takes::paths:
      case Takes::host_compiler:
        for (const std::string& path : paths_in(value, aliases.folder())) add(aliases.of_path(path));
        break;
      case Takes::headers:
        for (const std::string& path : paths_in(value, aliases.folder()))
          add(is_plain(path) ? path : aliases.of_source(path));
        break;
      case Takes::macros:
        for (const std::string& macro : macros_in(value)) macros.push_back(std::string(option->name) + macro);
        break;
      case Takes::host_options: add(is_inert(value) ? value : aliases.of_arguments(split_quoted(value, ", "))); break;
      case Takes::option_files:
      case Takes::tool_options: require_inert(value, option->name, aliases); add(value);
    }
  }
  // They stay together, since the last -D or -U of a macro wins.
  if (!std::ranges::all_of(macros, [](const std::string& macro) { return is_plain(macro, "="); }))
    macros = {"-Xcompiler", aliases.of_arguments(macros)};
  inert.insert(inert.end(), macros.begin(), macros.end());
  return inert;
}

Variables inert_variables(Aliases& aliases) {
  for (const char* name : {"INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES", "CUDAFE_FLAGS", "NVVM_FLAGS", "PTXAS_FLAGS"})
    require_inert(environment(name), name, aliases);
  Variables variables{{"NVCC_PREPEND_FLAGS", ""},
                      {"NVCC_APPEND_FLAGS", ""},
                      {"NVCC_CCBIN", aliases.of_path(environment("NVCC_CCBIN"))}};
  // No shell sees these, but the preprocessor lists them, one to a line.
  for (const char* name : {"CPATH", "CPLUS_INCLUDE_PATH"}) {
    Words folders = absl::StrSplit(environment(name), ':');
    for (std::string& folder : folders) folder = aliases.of_path(folder);
    variables[name] = absl::StrJoin(folders, ":");
  }
  return variables;
}

bool chooses_host_compiler(const Words& flags) {
  return !environment("NVCC_CCBIN").empty() ||
         std::ranges::any_of(parse_flags(flags), [](const Flag& flag) { return flag.takes(Takes::host_compiler); });
}

}  // namespace kerneq::lower
