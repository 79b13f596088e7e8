foreach(example deadlock hedged lock_order lock_server pingpong pthread_queue sieve timed_request)
    add_executable(${example} ${example}.c)
    target_link_libraries(${example} PRIVATE cml::cml)
endforeach()

add_executable(search search/buffer.c search/main.c search/matcher.c search/path.c search/scan.c search/walk.c)
target_compile_definitions(search PRIVATE _GNU_SOURCE)
target_link_libraries(search PRIVATE cml::cml)

add_library(example_server OBJECT server/arguments.c server/server.c)
target_link_libraries(example_server PUBLIC cml::cml)

add_executable(proxy proxy.c)
target_link_libraries(proxy PRIVATE example_server)

if(TARGET cml::tls)
    add_executable(kv kv/blpop.c kv/clients.c kv/commands.c kv/main.c kv/protocol.c kv/session.c kv/store.c kv/table.c
        kv/topics.c)
    target_compile_definitions(kv PRIVATE _GNU_SOURCE)
    target_link_libraries(kv PRIVATE example_server cml::tls)
else()
    message(STATUS "The kv example is left out: it needs OpenSSL 3 (on Debian: libssl-dev)")
endif()

find_path(HTTP_PARSER_INCLUDE_DIR http_parser.h)
find_library(HTTP_PARSER_LIBRARY http_parser)
if(HTTP_PARSER_INCLUDE_DIR AND HTTP_PARSER_LIBRARY)
    add_executable(httpd httpd/main.c httpd/request.c httpd/session.c)
    target_include_directories(httpd SYSTEM PRIVATE "${HTTP_PARSER_INCLUDE_DIR}")
    target_link_libraries(httpd PRIVATE example_server "${HTTP_PARSER_LIBRARY}")
else()
    message(STATUS "The httpd example is left out: it needs http-parser (on Debian: libhttp-parser-dev)")
endif()

find_package(PkgConfig QUIET)

# add_neighbour_example(NAME MODULE DEBIAN_PACKAGE SOURCE...) builds NAME/ where pkg-config finds the module.
function(add_neighbour_example name module package)
    if(PKG_CONFIG_FOUND)
        pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
    endif()
    if(NOT ${name}_FOUND)
        message(STATUS "The ${name} example is left out: it needs ${module} (on Debian: ${package})")
        return()
    endif()
    list(TRANSFORM ARGN PREPEND ${name}/ OUTPUT_VARIABLE sources)
    add_executable(${name} ${sources})
    target_link_libraries(${name} PRIVATE cml::cml PkgConfig::${name})
endfunction()

add_neighbour_example(fetch libcurl>=7.87 libcurl4-openssl-dev client.c main.c)
add_neighbour_example(pgpool libpq libpq-dev connection.c main.c pool.c)
add_neighbour_example(workers libnats>=3.4 libnats-dev broker.c main.c remote.c work.c)
