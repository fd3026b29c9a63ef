# Builds against the environment that scripts/build-wheel makes, and against nothing of this machine's own.

set(prefix $ENV{KERNEQ_TOOLCHAIN})
set(CMAKE_CXX_COMPILER ${prefix}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_CUDA_COMPILER ${prefix}/bin/nvcc)
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "CUDA architectures" FORCE)

set(CMAKE_PREFIX_PATH ${prefix})
set(CMAKE_FIND_ROOT_PATH ${prefix})
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

# This folder's libstdc++.so is the oldest that manylinux allows, followed by the compiler's archive for what it lacks.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${prefix}/oldest -Wl,--as-needed")
set(CMAKE_MODULE_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
