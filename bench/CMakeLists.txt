# libcml's benchmark programs and the C baselines. bench/run builds them, and the peers beside them.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_compile_definitions(_GNU_SOURCE)

file(GLOB cml_sources CONFIGURE_DEPENDS cml/*.c cml/mixed/*.c common/*.c)
list(FILTER cml_sources EXCLUDE REGEX "/tls\\.c$")
find_package(OpenSSL 3 QUIET)
foreach(kind static shared)
    add_executable(cml-${kind} ${cml_sources})
    target_link_libraries(cml-${kind} PRIVATE cml::${kind})
    if(TARGET cml::tls_${kind})
        target_sources(cml-${kind} PRIVATE cml/mixed/tls.c)
        target_compile_definitions(cml-${kind} PRIVATE BENCH_HAS_TLS)
        target_link_libraries(cml-${kind} PRIVATE cml::tls_${kind} OpenSSL::SSL)
    endif()
endforeach()

file(GLOB wide_sources CONFIGURE_DEPENDS wide/*.c)
add_executable(wide ${wide_sources})
target_link_libraries(wide PRIVATE cml::static m)

add_subdirectory(cxx)

foreach(design chan tqueue)
    add_executable(c-${design} baselines/${design}.c)
    target_compile_options(c-${design} PRIVATE ${CML_USER_FLAGS})
    target_link_options(c-${design} PRIVATE ${CML_LINK_FLAGS})
endforeach()
