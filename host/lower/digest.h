// Digests of everything that nvcc's output depends on. Computing one starts no process.
//
// The output also depends on files that are absent: a new header can hide an old one. So a compilation records where
// the preprocessor says that it looks, and each name that it may have looked for. Where no such record can be made,
// nothing is cached.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lower/nvcc.h"

namespace kerneq::lower {

/// 128 bits, in hexadecimal.
[[nodiscard]] std::string digest(std::string_view bytes);

/// Tells one build of a program from another without reading or running it.
[[nodiscard]] std::string identity(const std::filesystem::path& program);

/// The words of the flags, of nvcc's environment, and of the files of options that those name, however deeply.
[[nodiscard]] std::vector<std::string> option_words(const Invocation& invocation);

/// Covers the flags, the environment, the files that they name, and which builds of the compilers would run. None if
/// they reach further, as through the linker's search.
[[nodiscard]] std::optional<std::string> digest_of_command(const Invocation& invocation);

/// All that the preprocessor can have seen.
struct Lookups {
  std::vector<std::string> files;    ///< that it read
  std::vector<std::string> folders;  ///< that it searches, whether or not they exist
  std::vector<std::string> names;    ///< that it may have searched for
};

/// None if the output depends on more than files, as with `__TIME__`. Throws `InputError` if an input cannot be read.
[[nodiscard]] std::optional<Lookups> lookups_of(const Invocation& invocation, const Compiled& compiled);

/// The files that have one of the names in one of the folders.
[[nodiscard]] std::vector<std::string> files_found(const Lookups& lookups);

/// Covers the content of the files that were read, and which would be found. Throws `InputError` if one cannot be read.
[[nodiscard]] std::string digest_of_inputs(const Lookups& lookups);

}  // namespace kerneq::lower
