# Installs the libraries, the headers, the gdb script, a CMake package and cml.pc. The installed tree may be moved.

include(CMakePackageConfigHelpers)

install(TARGETS cml cml_static cml_shared EXPORT cml)
install(DIRECTORY include/ TYPE INCLUDE FILES_MATCHING PATTERN "*.h" PATTERN "*.hpp")
install(FILES tools/cml-gdb.py DESTINATION "${CMAKE_INSTALL_DATADIR}/cml")
install(FILES LICENSE TYPE DOC RENAME copyright)
include(cmake/Manual.cmake)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/cml")
install(EXPORT cml NAMESPACE cml:: FILE cml-targets.cmake DESTINATION "${package_dir}")
# The version that a project asks for is a minimum: the project is compiled anew, so a change of ABI does not matter.
write_basic_package_version_file(cml-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/cml-config.cmake "${PROJECT_BINARY_DIR}/cml-config-version.cmake" DESTINATION "${package_dir}")

file(RELATIVE_PATH pc_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
string(REGEX REPLACE "/$" "" pc_prefix "${pc_prefix}")
file(RELATIVE_PATH pc_libdir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH pc_includedir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
# pkg-config cannot tell which compiler asks. Clang ignores gcc's flags, but gcc refuses clang's, which are a variable.
string(JOIN " " pc_cflags ${CML_USER_FLAGS} ${CML_GCC_FLAGS})
string(JOIN " " pc_link_flags ${CML_LINK_FLAGS})
configure_file(cmake/cml.pc.in cml.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/cml.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
