# The CUDA back end. It also builds and tests by itself, with the CUDA Toolkit alone:
#   cmake -S device -B build-device && cmake --build build-device && ctest --test-dir build-device
cmake_minimum_required(VERSION 3.25)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
  project(kerneq_device LANGUAGES CXX)
  set(KERNEQ_TESTS ON)
endif()

option(KERNEQ_CUDA "Build the CUDA back end if there is an nvcc" ON)
if(KERNEQ_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
endif()

if(KERNEQ_CUDA AND CMAKE_CUDA_COMPILER)
  # Machine code for one architecture, and PTX for the driver to compile on later ones.
  set(CMAKE_CUDA_ARCHITECTURES 80 CACHE STRING "CUDA architectures")
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
  enable_language(CUDA)
  find_package(Threads REQUIRED)
  # The static runtime loads the driver only when it is called, so kerneq starts on a machine without one.
  find_library(KERNEQ_CUDA_RUNTIME cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
  add_library(kerneq_device STATIC device.cu kernels.cu levels.cu)
  target_link_libraries(kerneq_device PUBLIC ${KERNEQ_CUDA_RUNTIME} Threads::Threads ${CMAKE_DL_LIBS} rt)

  if(KERNEQ_BENCH)
    add_library(kerneq_device_peaks STATIC peaks.cu)
    target_link_libraries(kerneq_device_peaks PUBLIC kerneq_device)
  endif()
  if(KERNEQ_TESTS)
    enable_testing()
    add_executable(device_tests tests/device_tests.cu)
    target_link_libraries(device_tests PRIVATE kerneq_device)
    foreach(claim LevelsKeepTheMeaningOfATape GpuAgreesWithTheHostByLevels GpuAgreesWithTheHostInRaggedBatches
                  GpuAgreesWithTheHostOnManyLanes)
      add_test(NAME Device.${claim} COMMAND device_tests ${claim})
      set_tests_properties(Device.${claim} PROPERTIES SKIP_RETURN_CODE 77)
    endforeach()
  endif()
else()
  message(STATUS "Building without the CUDA back end: there is no nvcc, or KERNEQ_CUDA is off")
  add_library(kerneq_device STATIC absent.cpp)
endif()

target_compile_features(kerneq_device PUBLIC cxx_std_17)
target_include_directories(kerneq_device PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/../include>)
