// Saves the questions that are put to Z3, for `--explain`.
//
// The folder is the only state, so threads take their numbers in whatever order they ask.
#pragma once

#include <filesystem>
#include <string_view>

namespace kerneq::smt {

/// Later queries are not saved. A check may ask one for each of thousands of classes, all alike.
inline constexpr unsigned kMostSavedQueries = 200;

/// Makes the folder, and removes the queries of an earlier check from it. Throws `InputError` if it cannot be written.
void clear_queries(const std::filesystem::path& folder);

[[nodiscard]] bool has_room_for_a_query(const std::filesystem::path& folder);

/// As the first of query-001.smt2, query-002.smt2 and so on that is free. Throws `InputError` if that fails.
void save_query(const std::filesystem::path& folder, std::string_view text);

}  // namespace kerneq::smt
