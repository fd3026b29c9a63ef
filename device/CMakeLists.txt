# The GPU back end. Only the files that end in .cu need nvcc, and tests/device_ptx runs the rest without a GPU.
add_library(kerneq_device STATIC evaluator.cpp)
target_include_directories(kerneq_device PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kerneq_device PUBLIC kerneq_settings)

option(KERNEQ_CUDA "Build the CUDA back end if there is an nvcc" ON)
if(KERNEQ_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
endif()
if(NOT KERNEQ_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "Building without the CUDA back end: there is no nvcc, or KERNEQ_CUDA is off")
  target_sources(kerneq_device PRIVATE absent.cpp)
  return()
endif()

# Machine code for the oldest architecture, and PTX that the driver compiles for any later one. The wheel and
# scripts/pack-gpu-tests ask for all-major, which is machine code for every one from sm_75 to sm_120.
set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "CUDA architectures")
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
enable_language(CUDA)

# kerneq_cuda_library(NAME SOURCE...)
function(kerneq_cuda_library name)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY None)
  target_link_libraries(${name} PRIVATE kerneq_settings)
endfunction()

kerneq_cuda_library(kerneq_cuda cuda_gpu.cu kernels.cu selection.cu)
target_sources(kerneq_device PRIVATE $<TARGET_OBJECTS:kerneq_cuda>)
# The static runtime loads the driver only when it is called, so kerneq starts on a machine without one.
find_library(KERNEQ_CUDA_RUNTIME cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
target_link_libraries(kerneq_device PUBLIC ${KERNEQ_CUDA_RUNTIME} Threads::Threads ${CMAKE_DL_LIBS} rt)

if(KERNEQ_BENCH)
  kerneq_cuda_library(kerneq_device_peaks peaks.cu)
endif()
