foreach(example deadlock lock_server pingpong pthread_queue sieve timed_request)
    add_executable(${example} ${example}.c)
    target_link_libraries(${example} PRIVATE cml::cml)
endforeach()

add_executable(search search/buffer.c search/main.c search/matcher.c search/path.c search/scan.c search/walk.c)
target_compile_definitions(search PRIVATE _GNU_SOURCE)
target_link_libraries(search PRIVATE cml::cml)
