#include "run/units.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "base/files.h"
#include "lower/flags.h"
#include "spec/launches.h"

namespace kerneq::whole {
namespace {

namespace fs = std::filesystem;
using lower::Unit;
using Words = std::vector<std::string>;

std::string language_of(const fs::path& source) {
  const std::string extension = absl::AsciiStrToLower(source.extension().string());
  if (extension == ".cu") return "cu";
  if (source.extension() == ".c") return "c";
  return std::set<std::string>{".c", ".cc", ".cpp", ".cxx", ".c++"}.contains(extension) ? "c++" : "";
}

/// Keeps the flags that say what the code means, and notes the language and the latest architecture that they name.
void take_flags(Unit& unit, const Words& words) {
  static const std::set<std::string> architectures{"-arch", "--gpu-architecture", "-gencode", "--generate-code",
                                                   "-code", "--gpu-code"};
  static const std::set<std::string> with_value{
      "-o",      "--output-file", "-MF",     "-MT", "-MQ", "-rdc", "-x", "--x", "--relocatable-device-code",
      "-Werror", "-cudart",       "--cudart"};
  static const std::set<std::string> alone{
      "-c", "--compile",      "-dc",       "--device-c",           "-MD",   "-MMD", "-MP",
      "-G", "--device-debug", "-lineinfo", "--generate-line-info", "-dlto", "-flto"};
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string name = words[i].substr(0, words[i].find('='));
    if (alone.contains(name) || (words[i] == "-Werror" && (i + 1 == words.size() || words[i + 1].starts_with('-'))))
      continue;
    if (!architectures.contains(name) && !with_value.contains(name)) {
      unit.way.flags.push_back(words[i]);
      continue;
    }
    const std::string value = name != words[i] ? words[i].substr(name.size() + 1) : ++i < words.size() ? words[i] : "";
    if (name == "-x" || name == "--x") unit.language = value;
    if (std::smatch found; architectures.contains(name) &&
                           std::regex_search(value, found, std::regex("(?:sm|compute)_([0-9]{2,3}[af]?)"))) {
      if (unit.way.arch.empty() || std::stoi(found[1]) >= std::stoi(unit.way.arch.substr(3)))
        unit.way.arch = "sm_" + found[1].str();
    }
  }
}

Unit unit_for(const fs::path& source, const fs::path& folder) {
  return {{.source = source, .arch = "", .where = {source}}, folder, language_of(source)};
}

Unit from_command(const nlohmann::json& entry, const fs::path& database) {
  const fs::path folder = database.parent_path() / entry.at("directory").get<std::string>();
  Unit unit = unit_for(fs::weakly_canonical(folder / entry.at("file").get<std::string>()), folder);
  Words words = entry.contains("arguments") ? entry["arguments"].get<Words>()
                                            : lower::split_quoted(entry.at("command").get<std::string>(), " \t\n");
  // The compiler, which a launcher such as ccache may come before, and the source.
  words.erase(words.begin(),
              std::ranges::find_if(words, [](const std::string& word) { return word.starts_with('-'); }));
  std::erase_if(words, [&](const std::string& word) {
    std::error_code error;
    return fs::weakly_canonical(folder / word, error) == unit.way.source;
  });
  take_flags(unit, lower::all_flags(words, folder, {database}));
  unit.way.flags.emplace_back("-forward-unknown-to-host-compiler");
  return unit;
}

std::vector<Unit> from_database(const fs::path& database) try {
  std::vector<Unit> units;
  for (const nlohmann::json& entry : nlohmann::json::parse(read_file(database, lower::kMaxSourceBytes))) {
    Unit unit = from_command(entry, database);
    const auto is_same = [&](const Unit& other) { return other.way.source == unit.way.source; };
    if (!unit.language.empty() && std::ranges::none_of(units, is_same)) units.push_back(std::move(unit));
  }
  return units;
} catch (const nlohmann::json::exception& error) {
  const std::string_view cause = error.what();
  throw InputError({database}, fmt::format("this is no compilation database:{}", cause.substr(cause.find(']') + 1)));
}

}  // namespace

std::vector<Unit> units_of(const Application& application) {
  std::vector<Unit> known;
  std::vector<Unit> units;
  for (const fs::path& path : application.sources) {
    if (std::error_code error;
        is_directory(path, error) || absl::AsciiStrToLower(path.extension().string()) == ".json") {
      known = from_database(is_directory(path, error) ? path / "compile_commands.json" : path);
    } else if (units.push_back(unit_for(path, fs::current_path())); units.back().language.empty()) {
      throw InputError(
          {path},
          "this is no .cu, .cpp or .c source, nor a compile_commands.json; the program's own arguments go after --");
    }
  }
  for (Unit& unit : units) {
    const auto listed = std::ranges::find(known, fs::weakly_canonical(unit.way.source),
                                          [](const Unit& each) { return each.way.source; });
    if (listed != known.end()) unit = *listed;
  }
  if (units.empty()) units = std::move(known);
  for (Unit& unit : units) take_flags(unit, application.flags);

  std::ranges::stable_sort(units, {}, [](const Unit& unit) { return unit.language != "cu"; });
  if (units.empty() || units.front().language != "cu")
    throw InputError({application.sources.empty() ? "" : application.sources.front()},
                     "the program has no source in CUDA");
  Launch target{.arch = absl::AsciiStrToLower(application.arch), .device = application.device};
  if (target.arch.empty() && target.device.empty()) target.arch = units.front().way.arch;
  spec::settle_target(target);
  for (Unit& unit : units) std::tie(unit.way.arch, unit.way.device) = std::tie(target.arch, target.device);
  return units;
}

}  // namespace kerneq::whole
