# Tests against real neighbours. scripts/test-integration runs them, and provides PostgreSQL and the certificates.

foreach(target cml_tls fetch pgpool workers)
    if(NOT TARGET ${target})
        message(FATAL_ERROR "The integration tests need ${target}. `make test-integration` installs its libraries.")
    endif()
endforeach()
find_package(OpenSSL 3 REQUIRED)

set(tls_tests)
foreach(topic context files memory names sessions streams)
    add_check_test(tls/${topic} tls_${topic}.c tls_issuer.c tls_pairs.c)
    target_link_libraries(tls_${topic} PRIVATE cml::tls_static OpenSSL::SSL)
    list(APPEND tls_tests tls_${topic})
endforeach()
target_link_options(tls_memory PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=tsearch)
target_link_options(tls_sessions PRIVATE LINKER:--wrap=time)

pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
add_check_test(libuv/loop libuv.c)
target_link_libraries(libuv_loop PRIVATE PkgConfig::libuv)

foreach(program tls_client web_server)
    add_executable(${program} ${program}.c)
    target_link_libraries(${program} PRIVATE cml::tls)
endforeach()

add_custom_target(integration)
add_dependencies(integration cml_shared cml_tls_shared fetch pgpool workers libuv_loop tls_client web_server ${tls_tests})

set(environment
    "EXAMPLES=$<TARGET_FILE_DIR:fetch>" "PEERS=$<TARGET_FILE_DIR:web_server>" "BINARY=${PROJECT_BINARY_DIR}"
    "CC=${CMAKE_C_COMPILER}" "CMAKE=${CMAKE_COMMAND}")
foreach(neighbour tls curl postgres nats)
    add_script_tests(${neighbour} ${neighbour}.sh ENVIRONMENT ${environment})
endforeach()
