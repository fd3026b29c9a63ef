// Tables that name a Python function. They are read and checked for errors here, and only the Python package runs them.
#pragma once

#include "spec/declarations.h"
#include "spec/document.h"

namespace kerneq::spec {

[[nodiscard]] bool is_python(const std::filesystem::path& source);

/// Null if no launch is.
[[nodiscard]] const Launch* first_in_python(const Spec& spec);

/// These throw `InputError`.
void check_python_keys(const Value& table, std::string_view owner, const Declarations& spec);
void validate_python_arguments(const Launch& launch);

}  // namespace kerneq::spec
