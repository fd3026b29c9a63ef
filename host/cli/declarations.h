// Declares options to CLI11, so that what is given is both noted for Python and handed to this program.
//
// `--max-memory 1K`, declared in the group "/keywords", is noted as {"keywords": {"max_memory": 1024}}.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "cli/values.h"

namespace kerneq::cli {

using Given = nlohmann::ordered_json;

/// For an option that only Python acts on.
struct Ignore {
  void operator()(const auto&... /*value*/) const {}
};

template <class Field>
auto into(Field& field) {
  return [&field](const auto& value) { field = value; };
}

/// For a flag, or for an option that matters by being there.
inline auto turn_on(bool& field) {
  return [&field](const auto&... /*value*/) { field = true; };
}

class Declarations {
 public:
  struct Words {
    std::string names;  ///< such as "-o,--output", or "FILE" for a positional argument
    std::string value;  ///< as the help shows it
    std::string help;
    std::string key;  ///< for Python, where it does not follow from the name
  };

  Declarations(CLI::App& command, Given& given, std::string group = "")
      : command_(command), given_(given), group_(std::move(group)) {}

  [[nodiscard]] CLI::App& command() const { return command_; }
  /// Those that become the keywords of a function of the package.
  [[nodiscard]] Declarations keywords() const { return {command_, given_, "/keywords"}; }
  /// Those that become the settings of Slurm's tasks.
  [[nodiscard]] Declarations cluster() const { return {command_, given_, "/cluster"}; }
  [[nodiscard]] Declarations subcommand(const std::string& name, const std::string& summary) const {
    return {*command_.add_subcommand(name, summary), given_};
  }

  /// If it is given several times, the last one holds.
  template <class Read, class Take = Ignore>
  CLI::Option* option(const Words& words, Read read, Take take = {}) const {
    return declare(words, "", read, take);
  }

  /// Each time that it is given adds to a list.
  template <class Read, class Take = Ignore>
  CLI::Option* repeated(Words words, Read read, Take take = {}) const {
    words.help += "; may be repeated";
    return declare(words, "/-", read, take);
  }

  /// A flag such as `--no-templates` is noted as {"templates": false}.
  template <class Take = Ignore>
  CLI::Option* flag(const std::string& name, const std::string& help, Take take = {}) const {
    const bool value = !name.starts_with("--no-");
    const auto note = [&given = given_, where = pointer(name.substr(value ? 2 : 5)), value, take] {
      given[where] = value;
      take(value);
    };
    return command_.add_flag_callback(name, note, help);
  }

  /// An option that stands for `usual` when it is alone. Only an equals sign gives it a value, so that it may come
  /// before the file.
  template <class Take>
  void flag_with_value(const std::string& name, const std::string& usual, const std::string& help, Take take) const {
    CLI::Option* option = command_.add_flag(fmt::format("{}{{{}}}", name, usual))->description(help);
    take_each(*option, pointer(name.substr(2)), read_path, take);
  }

 private:
  [[nodiscard]] Given::json_pointer pointer(const std::string& name) const {
    const std::string stem = absl::AsciiStrToLower(name.substr(0, name.find('.')));
    return Given::json_pointer(group_ + "/" + absl::StrReplaceAll(stem, {{"-", "_"}}));
  }

  template <class Read, class Take>
  CLI::Option* declare(const Words& words, const std::string& suffix, Read read, Take take) const {
    CLI::Option* option = command_.add_option(words.names)->description(words.help)->type_name(words.value);
    const std::string key = pointer(words.key.empty() ? option->get_single_name() : words.key).to_string();
    take_each(*option, Given::json_pointer(key + suffix), read, take);
    return option;
  }

  template <class Read, class Take>
  void take_each(CLI::Option& option, const Given::json_pointer& where, Read read, Take take) const {
    option.take_all()->each([&given = given_, where, read, take](const std::string& text) {
      try {
        const auto value = read(text);
        given[where] = value;
        take(value);
      } catch (const BadValue& wanted) {
        throw CLI::ValidationError(fmt::format("\"{}\" is not {}", text, wanted.what()));
      }
    });
  }

  CLI::App& command_;
  Given& given_;
  std::string group_;
};

}  // namespace kerneq::cli
