# The compiler, and the outside libraries as imported targets. All that is missing is told at once.
# A new library also goes in scripts/install-packages and packaging/environment.yml.

list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
set(missing "")
set(debian_packages "")

# kerneq_need(NAME DEBIAN_PACKAGES ARGUMENT...) is find_package(NAME ARGUMENT...), which needs a compiler.
macro(kerneq_need name packages)
  if(CMAKE_CXX_COMPILER)
    find_package(${name} QUIET ${ARGN})
  endif()
  kerneq_note_unless(${name}_FOUND ${name} "${packages}")
endmacro()

# kerneq_need_module(NAME DEBIAN_PACKAGES MODULE) makes PkgConfig::NAME.
macro(kerneq_need_module name packages module)
  if(PkgConfig_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  endif()
  kerneq_note_unless(${name}_FOUND ${module} "${packages}")
endmacro()

macro(kerneq_note_unless found name packages)
  if(NOT ${found})
    list(APPEND missing "${name}")
    string(APPEND debian_packages " ${packages}")
  endif()
endmacro()

include(CheckLanguage)
check_language(CXX)
kerneq_note_unless(CMAKE_CXX_COMPILER "a C++20 compiler" g++)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  find_package(Threads REQUIRED)
else()
  unset(CMAKE_CXX_COMPILER CACHE)
  set(caveat " Without a compiler no library can be found, so some may be there already.")
endif()

set(flint "libflint-dev libgmp-dev")
cmake_host_system_information(RESULT release QUERY DISTRIB_VERSION_CODENAME)
if(release MATCHES "^(bookworm|jammy)$")
  string(APPEND flint " libflint-arb-dev")
endif()

kerneq_need(PkgConfig pkg-config)
kerneq_need(absl libabsl-dev)
kerneq_need(CLI11 libcli11-dev)
kerneq_need(Flint "${flint}")
kerneq_need(fmt libfmt-dev)
kerneq_need(nlohmann_json nlohmann-json3-dev)
kerneq_need(tomlplusplus libtomlplusplus-dev)
kerneq_need(ZLIB zlib1g-dev)
kerneq_need_module(MINIZIP libminizip-dev minizip)
kerneq_need_module(XXHASH libxxhash-dev libxxhash)
kerneq_need_module(Z3 libz3-dev z3)
if(KERNEQ_PYTHON)
  kerneq_need(Python python3-dev 3.11 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
endif()

if(missing)
  list(TRANSFORM missing REPLACE "^Python$" "Python's headers")
  list(JOIN missing ", " missing)
  message(FATAL_ERROR
    "kerneq cannot be built, because these were not found: ${missing}.${caveat}\n"
    "On Debian or Ubuntu, this installs them:\n"
    "  sudo apt-get install${debian_packages}\n"
    "kerneq's wheel needs none of them, and no root: see docs/install.md.")
endif()
