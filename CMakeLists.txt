cmake_minimum_required(VERSION 3.25)
project(kerneq VERSION 0.1.0 LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(KERNEQ_TESTS "Build the tests" OFF)
option(KERNEQ_BENCH "Build the benchmarks" OFF)
option(KERNEQ_UNITY "Compile the files of a folder together" ON)
option(KERNEQ_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/Stages.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(device)
foreach(stage base spec lower ptx term eval exec capture reduce decide report check cli)
  add_subdirectory(host/${stage})
endforeach()
include(cmake/Package.cmake)

if(KERNEQ_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(KERNEQ_BENCH)
  add_subdirectory(bench)
endif()
