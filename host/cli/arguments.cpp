#include "cli/arguments.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cmath>

#include "base/sizes.h"
#include "base/suggest.h"
#include "cli/python.h"

namespace kerneq::cli {
namespace {

constexpr const char* kFooter =
    "Exit status: 0 equivalent or safe, 1 inequivalent, unstable or unsafe, 2 bad input, 3 unknown.\n"
    "Example: kerneq check examples/rotary/wrong.toml --set T=8";

[[noreturn]] void refuse(const std::string& option, const std::string& text, std::string_view wanted) {
  throw CLI::ValidationError(option, fmt::format("\"{}\" is not {}", text, wanted));
}

std::uint64_t parse_count(const std::string& option, const std::string& text, std::uint64_t least, std::uint64_t most) {
  std::uint64_t count = 0;
  if (!absl::SimpleAtoi(text, &count) || count < least || count > most) {
    refuse(option, text, fmt::format("an integer from {} to {}", least, most));
  }
  return count;
}

double parse_seconds(const std::string& text) {
  double seconds = 0;
  if (!absl::SimpleAtod(text, &seconds) || !std::isfinite(seconds) || seconds <= 0) {
    refuse("--timeout", text, "a positive number of seconds");
  }
  return seconds;
}

std::uint64_t parse_bytes(const std::string& text) {
  const std::optional<std::uint64_t> bytes = parse_size(text);
  if (!bytes) refuse("--max-memory", text, "a size, such as 512M or 4G");
  return *bytes;
}

Backend parse_backend(const std::string& text) {
  if (text == "cpu") return Backend::cpu;
  if (text == "cuda") return Backend::cuda;
  if (text != "auto") refuse("--backend", text, "auto, cpu or cuda");
  return Backend::automatic;
}

void add_override(const std::string& text, Shape& overrides) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
  const std::string name(absl::StripAsciiWhitespace(parts.first));
  if (name.empty() || !absl::SimpleAtoi(parts.second, &overrides[name])) refuse("--set", text, "NAME=INTEGER");
}

void add_options(CLI::App& check, Request& request) {
  using Text = const std::string&;
  constexpr std::uint64_t kAny = ~std::uint64_t{0};
  constexpr std::uint64_t kMostThreads = 1024;
  Options& options = request.options;
  const auto option = [&](Text name, Text value, Text help, const std::function<void(Text)>& take) {
    check.add_option(name)->description(help)->type_name(value)->take_all()->each(take);
  };
  option("--set", "NAME=VALUE", "Override an integer of [shape]; may be repeated",
         [&](Text text) { add_override(text, request.overrides); });
  check.add_flag("--json", request.json, "Print the report as one JSON object");
  check.add_flag("--strict", options.strict, "Accept only a proof as evidence for `equivalent`");
  check.add_flag("--assume-converged-warps", options.assume_converged_warps,
                 "Take the threads of a warp to run each instruction together");
  check.add_flag("--where-defined", options.where_defined, "Ask nothing of the candidate where the reference is NaN");
  check.add_flag("--reals-only", options.reals_only, "Take float arithmetic to be exact everywhere");
  check.add_flag("--explain{kerneq-queries}")
      ->description("List the steps, and save the SMT queries in kerneq-queries, or with --explain=FOLDER")
      ->each([&](Text text) { options.explain = text; });
  option("--save-witness", "F.npz", "Write the witness's input for NumPy",
         [&](Text text) { request.witness_file = text; });
  option("--timeout", "SECONDS", "Answer `unknown` after this long, compiling included",
         [&](Text text) { options.timeout = parse_seconds(text); });
  option("--max-memory", "SIZE", "Answer `unknown` above this, such as 4G [3/4 of the machine's]",
         [&](Text text) { options.max_memory = parse_bytes(text); });
  option("--max-steps", "N", fmt::format("Take a CTA for endless after N instructions [{}]", options.max_steps),
         [&](Text text) { options.max_steps = parse_count("--max-steps", text, 1, kAny); });
  option("--backend", "auto|cpu|cuda", "Where fingerprints are evaluated [auto]",
         [&](Text text) { options.backend = parse_backend(text); });
  option("--threads", "N", "CPU threads [0: one for each core]",
         [&](Text text) { options.threads = static_cast<unsigned>(parse_count("--threads", text, 0, kMostThreads)); });
  option("--seed", "N", "Seed of the random primes and points [0]",
         [&](Text text) { options.seed = parse_count("--seed", text, 0, kAny); });
  check.add_flag_callback(
      "--no-templates", [&] { options.templates = false; }, "Run every CTA");
  option("--cache-dir", "FOLDER", "Where compiled PTX is kept [~/.cache/kerneq]",
         [&](Text text) { options.cache = text; });
  const auto for_python = [&](Text) { request.needs_python_side = true; };
  option("--save", "F.toml", "With a side in Python: write what was captured as a check file", for_python);
  option("--configurations", "N", "With a side in Python: check only N autotuned configurations", for_python);
  option("--tuning-budget", "SECONDS", "With a side in Python: start no autotuned configuration after this",
         for_python);
}

void add_check_options(CLI::App& check, Request& request) {
  check.add_flag("--blame", request.options.blame, "For `inequivalent`, find where the candidate first parts");
  check.add_flag("--across", request.needs_python, "Compare the candidate with itself under other compiler settings");
  check.add_option("--html")
      ->description("Also write the report as a page")
      ->type_name("F.html")
      ->each([&](const std::string&) { request.needs_python = true; });
}

void add_bound_options(CLI::App& bound, BoundOptions& wanted) {
  const auto tolerance = [&](const std::string& name, double Tolerance::*part, const std::string& help) {
    bound.add_option(name)->description(help)->type_name("NUMBER")->each(
        [&wanted, name, part](const std::string& text) {
          Tolerance given = wanted.tolerance.value_or(Tolerance{});
          if (!absl::SimpleAtod(text, &(given.*part)) || !std::isfinite(given.*part) || given.*part < 0)
            refuse(name, text, "a number that is not negative");
          wanted.tolerance = given;
        });
  };
  tolerance("--atol", &Tolerance::atol, "Prove or refute |candidate - reference| <= atol + rtol * |reference|");
  tolerance("--rtol", &Tolerance::rtol, "The same; one that is not given is 0");
  bound.add_option("--inputs")
      ->description(fmt::format("How many inputs to search [{}]", wanted.inputs))
      ->type_name("N")
      ->each([&](const std::string& text) { wanted.inputs = parse_count("--inputs", text, 1, 1U << 30U); });
  bound.add_flag("--exact-reference", wanted.exact_reference, "Take the reference to be computed with no rounding");
}

/// A guess at what was meant by the first argument that nothing took.
std::string suggestion(const CLI::App& app, const CLI::App& check) {
  const std::vector<std::string> unused = app.remaining(true);
  if (unused.empty()) return "";
  if (!check.parsed()) {
    std::vector<std::string> commands{"check", "bound"};
    for (const PythonCommand& command : kPythonCommands) commands.emplace_back(command.name);
    return did_you_mean(unused.front(), commands);
  }
  std::vector<std::string> names;
  for (const CLI::Option* option : check.get_options()) names.push_back(option->get_name());
  return did_you_mean(unused.front().substr(0, unused.front().find('=')), names);
}

}  // namespace

std::variant<Request, int> parse_arguments(int argc, const char* const* argv) {
  Request request;
  std::string file;
  CLI::App app("Checks that two GPU kernels are safe and compute the same function over the reals.", "kerneq");
  app.set_version_flag("--version", "kerneq " KERNEQ_VERSION);
  app.footer(kFooter)->require_subcommand(1);
  app.get_formatter()->column_width(34);
  CLI::App& check = *app.add_subcommand("check", "Check the candidate of a check file against its reference");
  check.add_option("FILE", file, "The check file (TOML)")->required()->type_name("");
  add_options(check, request);
  add_check_options(check, request);
  BoundOptions wanted;
  CLI::App& bound = *app.add_subcommand("bound", "Bound the rounding errors of both sides of a check file");
  bound.add_option("FILE", file, "The check file (TOML)")->required()->type_name("");
  bound.footer("Exit status: 0 bounded or within, 1 exceeded or unsafe, 2 bad input, 3 unknown.");
  add_options(bound, request);
  add_bound_options(bound, wanted);
  for (const PythonCommand& command : kPythonCommands) app.add_subcommand(command.name, command.summary);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    fmt::print(stderr, "kerneq: {0}{1}\nUsage: kerneq {2} FILE [OPTIONS]; kerneq {2} --help lists them.\n",
               error.what(), suggestion(app, bound.parsed() ? bound : check), bound.parsed() ? "bound" : "check");
    return kExitBadInput;
  }
  request.file = file;
  if (bound.parsed()) request.bound = wanted;
  return request;
}

}  // namespace kerneq::cli
