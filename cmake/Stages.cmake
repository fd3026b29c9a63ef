# How a stage of the checker, and its tests, become targets.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

add_library(kerneq_settings INTERFACE)
target_include_directories(kerneq_settings INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/host)
# Concrete floats are folded as the GPU would round them, so the host compiler must not fuse operations.
target_compile_options(kerneq_settings INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-semantic-interposition>)
if(KERNEQ_SANITIZE)
  set(sanitizers -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(kerneq_settings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${sanitizers}>")
  target_link_options(kerneq_settings INTERFACE ${sanitizers})
endif()

# Parsing headers is most of the build, so the files of a folder are compiled a few at a time. Names that are private to
# a file must therefore differ from those of its neighbours. A file with options of its own is compiled alone.
function(kerneq_compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${KERNEQ_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    math(EXPR seen_${folder} "${seen_${folder}} + 1")
    math(EXPR batch "${seen_${folder}} / 11")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
endfunction()

# kerneq_stage(NAME LIBRARY...) makes kerneq_NAME from every .cpp file under the current folder.
function(kerneq_stage name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(kerneq_${name} STATIC ${sources})
  target_link_libraries(kerneq_${name} PUBLIC kerneq_settings ${ARGN})
  kerneq_compile_together(kerneq_${name} ${sources})
endfunction()

# kerneq_tests(NAME LIBRARY...) makes the program NAME_tests from the .cpp files in the current folder.
function(kerneq_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name}_tests PRIVATE -O0)
  target_compile_definitions(${name}_tests PRIVATE KERNEQ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  kerneq_compile_together(${name}_tests ${sources})
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

# kerneq_python_tests(NAME ARGUMENT...) runs pytest on the current folder, with the build's Python package.
function(kerneq_python_tests name)
  if(NOT KERNEQ_PYTHON)
    return()
  endif()
  set(build ${PROJECT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  set_tests_properties(${name} PROPERTIES COST 100 ENVIRONMENT
    "KERNEQ=${build}/kerneq;KERNEQ_CACHE_DIR=${build}/ptx-cache;PYTHONPATH=${build}/python;PYTHONDONTWRITEBYTECODE=")
endfunction()
