// Parses the command line, and words its help and its refusals.
#include "cli/arguments.h"

#include <absl/strings/str_join.h>

#include "base/suggest.h"
#include "base/words.h"
#include "cli/subcommands.h"
#include "report/repository.h"

namespace kerneq::cli {
namespace {

constexpr std::size_t kHelpColumn = 34;

/// "sweep status", or nothing for kerneq itself.
std::string name_of(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  if (parent == nullptr) return "";
  return parent->get_parent() == nullptr ? command.get_name() : name_of(*parent) + " " + command.get_name();
}

std::vector<const CLI::App*> subcommands_of(const CLI::App& command) { return command.get_subcommands({}); }

const CLI::App& chosen_in(const CLI::App& command) {
  for (const CLI::App* subcommand : subcommands_of(command)) {
    if (subcommand->parsed()) return chosen_in(*subcommand);
  }
  return command;
}

class Help : public CLI::Formatter {
 public:
  Help() { column_width(kHelpColumn); }

  /// With the subcommands that it has in turn.
  std::string make_subcommand(const CLI::App* command) const override {
    std::string text = fmt::format("  {:{}}{}\n", name_of(*command), kHelpColumn - 2, command->get_description());
    for (const CLI::App* action : subcommands_of(*command)) text += make_subcommand(action);
    return text;
  }

  std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
    const std::string names = Formatter::make_option_name(option, is_positional);
    return names.substr(0, names.find('{'));
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_expected_max() == 0 ? "" : " " + option->get_type_name();
  }

  std::string make_option_usage(const CLI::Option* option) const override { return option->get_name(); }
};

std::string refusal_of_option(const CLI::App& app, const CLI::App& command, const std::string& name) {
  if (command.get_option_no_throw(name) != nullptr) return fmt::format("{} must follow \"{}\"", name, name_of(command));
  const std::string refusal =
      fmt::format("{} has no option {}", &command == &app ? "kerneq itself" : name_of(command), name);
  std::vector<std::string> owners;
  for (const CLI::App* other : subcommands_of(app)) {
    if (other->get_option_no_throw(name) != nullptr) owners.push_back(other->get_name());
  }
  if (!owners.empty()) return refusal + "; that is for " + absl::StrJoin(owners, ", ");
  std::vector<std::string> known;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& own : option->get_lnames()) known.push_back("--" + own);
  }
  return refusal + did_you_mean(name, known);
}

/// A misspelt word also leaves something missing, which is all that CLI11 would speak of.
std::string refusal_of(const CLI::App& app, const Request& request, const CLI::ParseError& error) {
  const CLI::App& command = chosen_in(app);
  std::vector<std::string> unused = app.remaining(true);
  std::erase(unused, "--");
  if (unused.empty()) return error.what();
  const std::string& word = unused.front();
  if (word.starts_with('-')) return refusal_of_option(app, command, word.substr(0, word.find('=')));
  std::vector<std::string> known;
  for (const CLI::App* subcommand : subcommands_of(command)) known.push_back(subcommand->get_name());
  if (&command == &app) return fmt::format("there is no subcommand \"{}\"{}", word, did_you_mean(word, known));
  // A misspelt action was taken for the file.
  return fmt::format("the argument \"{}\" was not expected{}", word, did_you_mean(request.file.string(), known));
}

void encode_strings(Given& value) {
  if (value.is_string()) value = report::percent_encoded(value.get<std::string>());
  if (!value.is_structured()) return;
  for (Given& part : value) encode_strings(part);
}

}  // namespace

std::variant<Request, int> parse_arguments(int argc, const char* const* argv) {
  Request request;
  Given given{{"keywords", Given::object()}};
  CLI::App app("Checks that two GPU kernels are safe and compute the same function over the reals.", "kerneq");
  app.set_version_flag("--version", "kerneq " KERNEQ_VERSION);
  app.formatter(std::make_shared<Help>());
  add_subcommands({app, given}, request);
  app.require_subcommand(1);
  // CLI11 would take what follows -- for more sources.
  const auto* const end = argv + argc;
  const auto* const own_end =
      argc > 1 && std::string_view(argv[1]) == "run" ? std::find(argv, end, std::string_view("--")) : end;
  try {
    app.parse(static_cast<int>(own_end - argv), argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::string name = name_of(chosen_in(app));
    fmt::print(stderr, "kerneq: {}\nFor its usage, run: kerneq {}--help\n",
               words::printable(refusal_of(app, request, error)), name.empty() ? "" : name + " ");
    return kExitBadInput;
  }
  if (request.application && own_end != end) given["arguments"] = request.application->arguments = {own_end + 1, end};
  given["command"] = name_of(chosen_in(app));
  encode_strings(given);
  request.for_python = given.dump();
  return request;
}

}  // namespace kerneq::cli
