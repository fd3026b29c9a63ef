kerneq_stage(eval kerneq_base kerneq_term kerneq_device)

# Only these files may use the instructions; `available_paths` asks the processor before any is called.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  # GCC 12 warns of the deliberately undefined operands in its own AVX-512 header.
  set_source_files_properties(avx512.cpp PROPERTIES COMPILE_OPTIONS "-mavx512f;-Wno-maybe-uninitialized")
endif()
