#include "lower/aliases.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "base/files.h"
#include "base/plain_paths.h"

namespace kerneq::lower {

namespace fs = std::filesystem;

Aliases::Aliases(fs::path scratch, fs::path folder, Location named_at)
    : scratch_(std::move(scratch)), folder_(std::move(folder)), named_at_(std::move(named_at)) {}

// All have one length, so that none is the start of another.
std::string Aliases::next_name() { return scratch_ / fmt::format("alias-{:04}", ++count_); }

std::string Aliases::link_to(const fs::path& path) {
  if (is_plain(path.native())) return path;
  std::string link = next_name();
  const fs::path real = folder_ / path;
  std::error_code error;
  create_symlink(real, link, error);
  if (error) throw InputError(named_at_, fmt::format("cannot write {}: {}", link, error.message()));
  real_paths_.emplace_back(link, real);
  return link;
}

std::string Aliases::of_path(const fs::path& path) {
  std::error_code error;
  const bool keeps_name = is_regular_file(folder_ / path, error) && is_plain(path.filename().native());
  return keeps_name ? (link_to(path.parent_path()) / path.filename()).string() : link_to(path);
}

std::string Aliases::include(const fs::path& file) {
  const fs::path real = folder_ / file;
  if (real.filename().native().find_first_of("\"\r\n") != std::string::npos) {
    throw InputError(
        named_at_,
        fmt::format("nvcc cannot take {}: the file's own name has a \" or a line break; rename it", real.string()));
  }
  return fmt::format("#include \"{}\"\n", (link_to(real.parent_path()) / real.filename()).string());
}

std::string Aliases::of_source(const fs::path& file) {
  std::error_code error;
  if (is_plain(file.native()) && is_plain(weakly_canonical(folder_ / file, error).native())) return file;
  const std::string extension = file.extension();
  std::string wrapper = next_name() + (is_plain(extension) ? extension : "");
  write_file(wrapper, include(file));
  real_paths_.emplace_back(wrapper, folder_ / file);
  return wrapper;
}

std::string Aliases::of_arguments(const std::vector<std::string>& arguments) {
  std::string text;
  for (const std::string& argument : arguments)
    text += fmt::format("\"{}\"\n", absl::StrReplaceAll(argument, {{"\\", "\\\\"}, {"\"", "\\\""}}));
  const std::string file = next_name();
  write_file(file, text);
  return '@' + file;
}

std::string Aliases::restored(std::string_view text) const {
  return absl::StrReplaceAll(std::string(text), real_paths_);
}

std::string Aliases::restored_in_ptx(std::string_view ptx) const {
  auto literals = real_paths_;
  for (auto& [alias, real] : literals) real = absl::CEscape(real);
  return absl::StrReplaceAll({ptx.data(), ptx.size()}, literals);
}

}  // namespace kerneq::lower
