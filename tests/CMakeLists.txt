# Each FOLDER/NAME.c outside support/ and fixtures/ is the program FOLDER_NAME and the CTest test FOLDER/NAME.
# properties/ and faults/, whose programs have several files, list their own.

find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
    pkg_check_modules(Check IMPORTED_TARGET check>=0.13)
endif()
if(NOT Check_FOUND)
    message(FATAL_ERROR "The tests need pkg-config and Check 0.13 or later (on Debian: pkg-config and check). "
                        "Install them, or configure with -DBUILD_TESTING=OFF.")
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support OBJECT ${support_sources})
target_compile_definitions(test_support PUBLIC _GNU_SOURCE)
target_include_directories(test_support PUBLIC . "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(test_support PUBLIC cml::static PkgConfig::Check m)

set(CML_TEST_RUNNER "" CACHE STRING "A command under which the Check programs run, such as valgrind")

# add_check_test(FOLDER/NAME SOURCE...)
function(add_check_test name)
    string(REPLACE "/" "_" program "${name}")
    add_executable(${program} ${ARGN})
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
    target_link_libraries(${program} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${CML_TEST_RUNNER} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${program}>)
    # Check limits each test inside; this limit is for a program as a whole.
    set_tests_properties(${name} PROPERTIES TIMEOUT 900 LABELS check)
endfunction()

add_subdirectory(properties)
add_subdirectory(faults)

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*.c)
list(FILTER test_sources EXCLUDE REGEX "^(support|properties|faults|fixtures|integration)/")
foreach(source IN LISTS test_sources)
    string(REGEX REPLACE "\\.c$" "" name "${source}")
    add_check_test(${name} ${source})
endforeach()
target_link_options(rules_channel_unbounded PRIVATE LINKER:--wrap=malloc,--wrap=free)
target_link_options(protocols_rare_steps PRIVATE LINKER:--wrap=syscall)

# add_script_tests(PREFIX SCRIPT [FIXTURE NAME] [ENVIRONMENT VARIABLE=VALUE...])
# Adds the test PREFIX/NAME for each function test_NAME of a script that is built on cases.sh.
function(add_script_tests prefix script)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
    file(STRINGS ${script} cases REGEX "^test_[a-z0-9_]+\\(\\) {$")
    list(TRANSFORM cases REPLACE "^test_([a-z0-9_]+).*" "\\1")
    cmake_parse_arguments(PARSE_ARGV 2 arg "" FIXTURE ENVIRONMENT)
    foreach(case IN LISTS cases)
        add_test(NAME ${prefix}/${case} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${case})
        set_tests_properties(${prefix}/${case} PROPERTIES
            ENVIRONMENT "${arg_ENVIRONMENT}" FIXTURES_REQUIRED "${arg_FIXTURE}" SKIP_RETURN_CODE 77 TIMEOUT 120)
    endforeach()
endfunction()

add_test(NAME layers COMMAND "${PROJECT_SOURCE_DIR}/scripts/check-layers" $<TARGET_OBJECTS:cml_objects>
    COMMAND_EXPAND_LISTS)

add_subdirectory(observe)
if(CML_INSTALL)
    add_subdirectory(package)
endif()
if(CML_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()

option(CML_TEST_INTEGRATION "Add the tests that need other libraries and their servers" OFF)
if(CML_TEST_INTEGRATION)
    add_subdirectory(integration)
endif()
