# Tests of the installed package. DESTDIR puts it somewhere other than its prefix, so they also show that it moves.

set(stage "${CMAKE_CURRENT_BINARY_DIR}/stage")
# Naming the component keeps the manifest of a real installation from being overwritten.
add_test(NAME package/install COMMAND "${CMAKE_COMMAND}" -E env "DESTDIR=${stage}"
    "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --component Unspecified)
add_test(NAME package/remove COMMAND "${CMAKE_COMMAND}" -E rm -rf "${stage}")
set_tests_properties(package/install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(package/remove PROPERTIES FIXTURES_CLEANUP installed)

set(environment
    "CC=${CMAKE_C_COMPILER}" "CFLAGS=${CMAKE_C_FLAGS}" "CMAKE=${CMAKE_COMMAND}" "SOURCE=${PROJECT_SOURCE_DIR}"
    "LIBDIR=${stage}${CMAKE_INSTALL_FULL_LIBDIR}" "PKG_CONFIG_PATH=${stage}${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
add_script_tests(package package.sh FIXTURE installed ENVIRONMENT ${environment})
add_script_tests(wrong_type wrong_type.sh FIXTURE installed ENVIRONMENT ${environment})
