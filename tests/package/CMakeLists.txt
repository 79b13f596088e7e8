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

set(environment
    "CC=${CMAKE_C_COMPILER}" "CXX=${CML_TEST_CXX}" "CFLAGS=${CMAKE_C_FLAGS}" "SANITIZE=${CML_SANITIZE}"
    "CMAKE=${CMAKE_COMMAND}" "CPACK=${CMAKE_CPACK_COMMAND}" "VERSION=${PROJECT_VERSION}"
    "SOURCE=${PROJECT_SOURCE_DIR}" "BUILD=${PROJECT_BINARY_DIR}" "MANDIR=${stage}${CMAKE_INSTALL_FULL_MANDIR}"
    "SUPPORT_OBJECTS=$<JOIN:$<TARGET_OBJECTS:test_support>,:>"
    "LIBDIR=${stage}${CMAKE_INSTALL_FULL_LIBDIR}" "PKG_CONFIG_PATH=${stage}${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
add_script_tests(package package.sh FIXTURE installed ENVIRONMENT ${environment})
add_script_tests(package distribution.sh FIXTURE installed ENVIRONMENT ${environment})
add_script_tests(header header.sh FIXTURE installed ENVIRONMENT ${environment})
add_script_tests(cxx cxx.sh FIXTURE installed ENVIRONMENT ${environment})
add_script_tests(wrong_type wrong_type.sh FIXTURE installed ENVIRONMENT ${environment} DIALECT=c)
add_script_tests(wrong_type_cxx wrong_type.sh FIXTURE installed ENVIRONMENT ${environment} DIALECT=c++)
add_script_tests(manual manual.sh FIXTURE installed ENVIRONMENT ${environment})

file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
foreach(page IN LISTS pages)
    get_filename_component(name "${page}" NAME_WE)
    add_test(NAME manual/${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/manual.sh" page "${page}")
    set_tests_properties(manual/${name} PROPERTIES
        ENVIRONMENT "${environment}" FIXTURES_REQUIRED installed SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()

# These depend little on the compiler or on the kind of build, so all builds but one may leave them out: ctest -LE once
get_directory_property(tests TESTS)
list(FILTER tests INCLUDE REGEX "^(package|manual)/")
list(REMOVE_ITEM tests package/install package/remove)
set_tests_properties(${tests} PROPERTIES LABELS once)
