# The outside libraries, each as an imported target.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(Z3 REQUIRED IMPORTED_TARGET z3)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

# FLINT 3 includes Arb; beside FLINT 2 it is a library of its own.
find_path(FLINT_INCLUDE_DIR flint/flint.h REQUIRED)
find_library(FLINT_LIBRARY flint REQUIRED)
find_library(GMP_LIBRARY gmp REQUIRED)
add_library(Flint::Flint INTERFACE IMPORTED)
target_include_directories(Flint::Flint INTERFACE ${FLINT_INCLUDE_DIR})
if(NOT EXISTS ${FLINT_INCLUDE_DIR}/flint/arb.h)
  find_library(ARB_LIBRARY NAMES flint-arb arb REQUIRED)
  target_link_libraries(Flint::Flint INTERFACE ${ARB_LIBRARY})
endif()
target_link_libraries(Flint::Flint INTERFACE ${FLINT_LIBRARY} ${GMP_LIBRARY})
