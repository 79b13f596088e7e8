add_check_test(faults/fork fork.c)
add_check_test(faults/fork_fences fork_fences.c)
target_link_options(faults_fork_fences PRIVATE LINKER:--wrap=syscall)
add_check_test(faults/sweep sweep.c calls.c core.c embedding.c extend.c io.c streams.c toolkit.c inject.c)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS inject.c)
file(STRINGS inject.c wrapped REGEX "^(WRAP|FAIL|FAIL_IF)\\(")
list(TRANSFORM wrapped REPLACE "^[A-Z_]+\\(([a-z0-9_]+).*" "LINKER:--wrap=\\1")
target_link_options(faults_sweep PRIVATE ${wrapped})
