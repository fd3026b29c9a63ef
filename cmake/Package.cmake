# The library that other projects link, as kerneq::kerneq, and what `cmake --install` puts in place.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# These stages define the public functions and go in whole; the linker adds what they use of the others.
# Every dependency is private, so a user needs no headers but ours and the standard library's.
add_library(kerneq_library SHARED)
add_library(kerneq::kerneq ALIAS kerneq_library)
foreach(stage base spec report check run)
  target_sources(kerneq_library PRIVATE $<TARGET_OBJECTS:kerneq_${stage}>)
  target_link_libraries(kerneq_library PRIVATE kerneq_${stage})
endforeach()
target_compile_features(kerneq_library PUBLIC cxx_std_20)
target_include_directories(kerneq_library PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(kerneq_library PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(kerneq_library PROPERTIES
  OUTPUT_NAME kerneq EXPORT_NAME kerneq LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(kerneq kerneq_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/kerneq)
write_basic_package_version_file(kerneqConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS kerneq)
install(TARGETS kerneq_library EXPORT kerneq)
install(EXPORT kerneq NAMESPACE kerneq:: FILE kerneqConfig.cmake DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/kerneqConfigVersion.cmake DESTINATION ${package_dir})
install(DIRECTORY include/kerneq TYPE INCLUDE)
install(DIRECTORY docs examples TYPE DOC)
install(FILES LICENSE TYPE DOC)
