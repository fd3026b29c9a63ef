#include "decide/smt/queries.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "kerneq/error.h"

namespace kerneq::smt {
namespace {

std::filesystem::path query_file(const std::filesystem::path& folder, unsigned number) {
  return folder / fmt::format("query-{:03}.smt2", number);
}

[[noreturn]] void refuse_folder(const std::filesystem::path& folder, std::error_code error) {
  throw InputError({}, fmt::format("cannot save SMT queries in {}: {}; name another folder with --explain=FOLDER",
                                   folder.string(), error.message()));
}

std::error_code last_error() { return {errno, std::generic_category()}; }

}  // namespace

void clear_queries(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) != 0) error = last_error();
  for (unsigned number = 1; number <= kMostSavedQueries && !error; ++number)
    std::filesystem::remove(query_file(folder, number), error);
  if (error) refuse_folder(folder, error);
}

bool has_room_for_a_query(const std::filesystem::path& folder) {
  std::error_code ignored;
  return !std::filesystem::exists(query_file(folder, kMostSavedQueries), ignored);
}

void save_query(const std::filesystem::path& folder, std::string_view text) {
  for (unsigned number = 1; number <= kMostSavedQueries; ++number) {
    std::FILE* file = std::fopen(query_file(folder, number).c_str(), "wx");
    if (file == nullptr && errno == EEXIST) continue;
    if (file == nullptr) refuse_folder(folder, last_error());
    const bool is_written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
    if (std::fclose(file) != 0 || !is_written) refuse_folder(folder, last_error());
    return;
  }
}

}  // namespace kerneq::smt
