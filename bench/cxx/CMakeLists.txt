# What cml.hpp costs beside the C calls; see report.c.

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
    return()
endif()
enable_language(CXX)
set(CMAKE_CXX_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

add_executable(cxx-c report.c calls.c)
add_executable(cxx-wrapper report.c calls.c wrapper.cpp)
target_compile_features(cxx-wrapper PRIVATE cxx_std_17)
target_link_libraries(cxx-c PRIVATE cml::static)
target_link_libraries(cxx-wrapper PRIVATE cml::static)
