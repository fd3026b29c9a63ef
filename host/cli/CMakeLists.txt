# CLI11 takes long to parse and to optimise, and runs once.
add_library(kerneq_arguments STATIC arguments.cpp subcommands.cpp values.cpp)
kerneq_compile_together(kerneq_arguments arguments.cpp subcommands.cpp values.cpp)
target_link_libraries(kerneq_arguments PRIVATE kerneq_report kerneq_lower CLI11::CLI11)
target_compile_definitions(kerneq_arguments PRIVATE KERNEQ_VERSION="${PROJECT_VERSION}")
target_compile_options(kerneq_arguments PRIVATE -O0)

# The stages are linked in statically, so the program runs from wherever it is copied to.
add_executable(kerneq main.cpp python.cpp)
target_link_libraries(kerneq PRIVATE kerneq_run kerneq_spec kerneq_report kerneq_arguments)
target_compile_definitions(kerneq PRIVATE KERNEQ_BUILD_PYTHON="$<$<NOT:$<BOOL:${SKBUILD}>>:${Python_EXECUTABLE}>")
set_target_properties(kerneq PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
