# The stages are linked in statically, so the program runs from wherever it is copied to.
add_executable(kerneq arguments.cpp main.cpp python.cpp terminal.cpp)
target_link_libraries(kerneq PRIVATE kerneq_check kerneq_spec kerneq_report CLI11::CLI11)
target_compile_definitions(kerneq PRIVATE KERNEQ_VERSION="${PROJECT_VERSION}"
                           KERNEQ_BUILD_PYTHON="$<$<NOT:$<BOOL:${SKBUILD}>>:${Python_EXECUTABLE}>")
set_target_properties(kerneq PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# CLI11 takes long to optimise, and runs once.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
