cmake_minimum_required(VERSION 3.18...3.25)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}" CML_TOP_LEVEL)
if(CML_TOP_LEVEL)
    # Set before project(), which would fill in CMake's own defaults.
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel")
    set(CMAKE_C_FLAGS_RELEASE "-O2 -g -DNDEBUG" CACHE STRING "C flags of a Release build")
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

file(STRINGS include/cml/version.h version REGEX "^#define CML_VERSION_(MAJOR|MINOR|PATCH) ")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/cml/version.h)
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
project(libcml VERSION ${version} DESCRIPTION "Concurrent ML for C, on all cores" LANGUAGES C)

option(CML_WERROR "Treat warnings as errors" OFF)
option(CML_BUILD_EXAMPLES "Build the examples" ${CML_TOP_LEVEL})
option(CML_BUILD_BENCH "Build the benchmarks" OFF)
option(CML_INSTALL "Install the libraries, headers and package files" ${CML_TOP_LEVEL})
option(CML_PERTURB "Build for tests of rare schedules: slow, with delays inside the protocols" OFF)
set(CML_SANITIZE "" CACHE STRING "Build for a sanitizer: address or thread")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)

include(GNUInstallDirs)
include(cmake/Flags.cmake)
include(cmake/Library.cmake)

if(CML_INSTALL)
    include(cmake/Install.cmake)
endif()

add_subdirectory(tls)

if(CML_INSTALL AND CML_TOP_LEVEL)
    include(cmake/Debian.cmake)
endif()

if(CML_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()

if(CML_BUILD_BENCH)
    add_subdirectory(bench)
endif()

if(CML_TOP_LEVEL)
    option(BUILD_TESTING "Build the tests" ON)
    if(BUILD_TESTING)
        enable_testing()
        add_subdirectory(tests)
    endif()
endif()
