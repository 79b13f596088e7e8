# Tests of the installed package. DESTDIR puts it somewhere other than its prefix, so they also show that it moves.

set(stage "${CMAKE_CURRENT_BINARY_DIR}/stage")
# Naming the component keeps the manifest of a real installation from being overwritten.
add_test(NAME package/install COMMAND "${CMAKE_COMMAND}" -E env "DESTDIR=${stage}"
    "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --component Unspecified)
add_test(NAME package/remove COMMAND "${CMAKE_COMMAND}" -E rm -rf "${stage}")
set_tests_properties(package/install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(package/remove PROPERTIES FIXTURES_CLEANUP installed)

# The C++ compiler of the C compiler's own family, whose sanitizers match the library's.
if(CMAKE_C_COMPILER_ID MATCHES Clang)
    find_program(CML_TEST_CXX clang++)
else()
    find_program(CML_TEST_CXX g++)
endif()

set(environment "CXX=${CML_TEST_CXX}"
    "CC=${CMAKE_C_COMPILER}" "CFLAGS=${CMAKE_C_FLAGS}" "CMAKE=${CMAKE_COMMAND}" "SOURCE=${PROJECT_SOURCE_DIR}"
    "LIBDIR=${stage}${CMAKE_INSTALL_FULL_LIBDIR}" "PKG_CONFIG_PATH=${stage}${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
add_script_tests(package package.sh FIXTURE installed ENVIRONMENT ${environment})
add_script_tests(wrong_type wrong_type.sh FIXTURE installed ENVIRONMENT ${environment})
add_script_tests(manual manual.sh FIXTURE installed ENVIRONMENT ${environment})

file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
foreach(page IN LISTS pages)
    get_filename_component(name "${page}" NAME_WE)
    add_test(NAME manual/${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/manual.sh" page "${page}")
    set_tests_properties(manual/${name} PROPERTIES ENVIRONMENT "${environment}" FIXTURES_REQUIRED installed TIMEOUT 300)
endforeach()
