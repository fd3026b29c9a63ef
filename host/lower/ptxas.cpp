#include "lower/ptxas.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/files.h"
#include "lower/aliases.h"
#include "lower/cache.h"
#include "lower/digest.h"
#include "lower/process.h"
#include "lower/slice.h"

namespace kerneq::lower {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSliceFile = "kernel.ptx";

/// What follows the first `mark`, or nothing.
std::string_view text_after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + mark.size());
}

int leading_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// From text that starts with "sm_".
Target read_target(std::string_view text) {
  text = text_after(text, "_");
  const std::string_view rest = text.substr(std::min(text.find_first_not_of("0123456789"), text.size()));
  return {leading_number(text), std::string(rest.substr(0, rest.starts_with('a') || rest.starts_with('f') ? 1 : 0))};
}

/// All that ptxas prints, with a last line that says whether it succeeded.
std::string run_ptxas(const fs::path& ptxas, const std::string& text, const std::vector<std::string>& flags,
                      const Options& options, const Budget& budget) {
  return remembered(options.cache, identity(ptxas) + absl::StrJoin(flags, " ") + '\n' + text, [&] {
    const ScratchFolder scratch;
    write_file(scratch.path() / kSliceFile, text);
    Command command{{ptxas, kSliceFile}, scratch.path(), scratch.path()};
    command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
    const Outcome outcome = run(command, budget);
    if (!outcome.succeeded && !absl::StrContains(outcome.output, "error") &&
        (!absl::StrContains(outcome.output, "fatal") || absl::StrContains(outcome.output, "emory allocation failure")))
      throw Undecided("ptxas did not finish, so it is not known whether a kernel can be assembled: " + outcome.output);
    return outcome.output + (outcome.succeeded ? "\naccepted" : "\nrefused");
  });
}

/// Its first complaint, with the line that it is about: nobody has seen the file that it was given.
Assembly refusal_in(const std::string& output, const std::string& text) {
  const std::vector<std::string> lines = absl::StrSplit(output, '\n');
  const auto first = std::ranges::find_if(lines, [](const std::string& line) {
    return absl::StrContains(line, " error ") || absl::StrContains(line, " fatal ");
  });
  if (first == lines.end()) return {.refusal = output};
  std::string message(text_after(*first, " : "));
  const std::vector<std::string> code = absl::StrSplit(text, '\n');
  const auto line = static_cast<std::size_t>(leading_number(text_after(*first, ", line ")));
  if (line == 0 || line > code.size()) return {.refusal = message};
  const std::vector<std::string> words = absl::StrSplit(code[line - 1], absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
  return {.refusal = fmt::format("{}, in `{}`", message, absl::StrJoin(words, " ")), .line = static_cast<int>(line)};
}

std::optional<Assembly> assemble(const fs::path& ptxas, std::string text, std::vector<std::string> flags,
                                 const Options& options, const Budget& budget) {
  std::string output = run_ptxas(ptxas, text, flags, options, budget);
  // A later version mostly adds instructions, so the code may well be good in this one.
  const std::string_view known = text_after(output, "current version is '");
  const bool is_too_new = !known.empty();
  if (is_too_new) {
    const std::size_t start = text.find_first_of("0123456789", text.find(".version"));
    text.replace(start, text.find_first_not_of("0123456789.", start) - start, known.substr(0, known.find('\'')));
    output = run_ptxas(ptxas, text, flags, options, budget);
  }
  if (absl::StrContains(output, "Unresolved extern")) {
    flags.emplace_back("--extensible-whole-program");
    output = run_ptxas(ptxas, text, flags, options, budget);
  }
  if (output.ends_with("\naccepted")) {
    const std::string_view entry = text_after(output, "Compiling entry function");
    return Assembly{.registers = leading_number(text_after(entry, ": Used ")),
                    .local_bytes = leading_number(text_after(text_after(entry, "Function properties"), "\n    "))};
  }
  const bool may_be_newer = absl::StrContains(output, "Unknown modifier") ||
                            absl::StrContains(output, "Not a name of") || absl::StrContains(output, "Parsing error") ||
                            absl::StrContains(output, "or later");
  if ((is_too_new && may_be_newer) || absl::StrContains(output, "not defined for option 'gpu-name'"))
    return std::nullopt;
  return refusal_in(output, text);
}

/// Those of nvcc's options that change how many registers ptxas uses.
std::vector<std::string> register_flags(const Ptx& ptx) {
  std::vector<std::string> flags;
  const std::vector<std::string> words = ptx.invocation ? option_words(*ptx.invocation) : std::vector<std::string>();
  bool is_for_ptxas = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word.ends_with("-maxrregcount") && i + 1 < words.size()) flags.push_back("-maxrregcount=" + words[i + 1]);
    if (word == "-G" || word == "--device-debug") flags.emplace_back("-O0");
    if (is_for_ptxas && word.starts_with("-O") && word.size() == 3) flags.push_back(word);
    is_for_ptxas = word == "-Xptxas" || word == "--ptxas-options" || (is_for_ptxas && word == "-v");
  }
  return flags;
}

}  // namespace

Target target_of(const Ptx& ptx, std::string_view arch) {
  std::string_view text = ptx.text;
  Target own;
  // A comment may have the word too.
  while (own.capability == 0 && !(text = text_after(text, ".target")).empty()) {
    const std::string_view name = text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (name.starts_with("sm_") || name.starts_with("compute_")) own = read_target(name);
  }
  Target asked = read_target(arch);
  return !own.suffix.empty() || own.capability > asked.capability ? own : asked;
}

std::optional<Assembly> ask_ptxas(const Ptx& ptx, const std::string& entry, std::string_view arch, Depth depth,
                                  const Options& options, const Budget& budget) {
  const std::optional<fs::path> ptxas = find_ptxas();
  if (!ptxas) return std::nullopt;
  const Target target = target_of(ptx, arch);
  const bool assembles = depth == Depth::assemble;
  std::vector<std::string> flags = assembles ? register_flags(ptx) : std::vector<std::string>();
  flags.insert(flags.end(),
               {"-v", fmt::format("-arch={}_{}{}", assembles ? "sm" : "compute", target.capability, target.suffix)});

  std::string text = slice(ptx.text, entry);
  const auto has = [&](const char* word) { return absl::StrContains(text, word); };
  const bool has_borrowed_fp8 =
      (target.capability < 89 && (has("e4m3") || has("e5m2"))) ||
      ((target.capability < 100 || target.suffix.empty()) && (has("e2m1") || has("e2m3") || has("e3m2")));
  if (ptx.invocation && (has_borrowed_fp8 || (assembles && absl::StrContains(text, " __nv_")))) {
    const std::string plain = plain_ptx(*ptx.invocation, options, budget);
    const std::vector<std::string> ours = entries_in(ptx.text);
    const std::vector<std::string> theirs = entries_in(plain);
    if (ours.size() != theirs.size()) throw Undecided("the source has other kernels when it is compiled for ptxas");
    // The symbol of a static kernel differs from one compilation to the next.
    const bool keeps_symbol = std::ranges::find(theirs, entry) != theirs.end();
    text = slice(plain, keeps_symbol ? entry : theirs.at(std::ranges::find(ours, entry) - ours.begin()));
  }
  return assemble(*ptxas, std::move(text), std::move(flags), options, budget);
}

std::optional<Assembly> show_ptxas(const Ptx& ptx, std::string_view arch, const Options& options,
                                   const Budget& budget) {
  const std::optional<fs::path> ptxas = find_ptxas();
  if (!ptxas) return std::nullopt;
  const Target target = target_of(ptx, arch);
  return assemble(*ptxas, ptx.invocation ? plain_ptx(*ptx.invocation, options, budget) : ptx.text,
                  {fmt::format("-arch=compute_{}{}", target.capability, target.suffix)}, options, budget);
}

}  // namespace kerneq::lower
