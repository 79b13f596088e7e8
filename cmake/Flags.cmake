# Works out the compiler flags, and turns on the warnings for all of the project's own code.
#
#   CML_USER_FLAGS     what programs that use libcml compile with
#   CML_GCC_FLAGS      what they add under gcc
#   CML_CLANG_FLAGS    what they add under clang
#   CML_LINK_FLAGS     what they link with
#   CML_LIBRARY_FLAGS  what the library is compiled with

include(CheckCCompilerFlag)
include(CheckSymbolExists)

add_compile_options(
    -Wall -Wextra -Wconversion -Wformat=2 -Wimplicit-fallthrough -Wpointer-arith -Wshadow -Wundef
    "$<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes;-Wold-style-definition;-Wstrict-prototypes>")
if(CML_WERROR)
    add_compile_options(-Werror)
endif()

set(CML_USER_FLAGS -pthread)
set(CML_LINK_FLAGS -pthread)

# M2: no frame is large enough to step over a stack's guard. Clang 14 lacks the flag on AArch64.
check_c_compiler_flag("-Werror -fstack-clash-protection" CML_HAVE_STACK_CLASH_PROTECTION)
if(CML_HAVE_STACK_CLASH_PROTECTION)
    list(APPEND CML_USER_FLAGS -fstack-clash-protection)
    # A probe on every page would make unused buffers resident. One in 64 KiB still meets the guard of os/stacks.c.
    # The last flag is for clang and its tools, which meet gcc's flags through pkg-config and compile_commands.json.
    set(CML_GCC_FLAGS --param=stack-clash-protection-guard-size=16 --param=stack-clash-protection-probe-interval=16
        -Wno-unused-command-line-argument)
    # Before version 18, clang heeds -mstack-probe-size only on Windows, so this flag sets the attribute directly.
    set(CML_CLANG_FLAGS "-Xclang -default-function-attr -Xclang stack-probe-size=65536")
else()
    message(WARNING "This compiler lacks -fstack-clash-protection, so a frame larger than a stack's guard can "
                    "overflow unnoticed. gcc has it on every supported target.")
endif()

set(CML_LIBRARY_FLAGS ${CML_USER_FLAGS} -D_GNU_SOURCE -DCML_LIBRARY_ -fno-semantic-interposition)

# Packing pairs of pointers into vector registers lengthens the hot paths.
list(APPEND CML_LIBRARY_FLAGS "$<$<CONFIG:Release>:-O3>" -falign-functions=64 -fno-tree-slp-vectorize)

# The context switch keeps no shadow stack, so the ELF notes must not claim one, whatever the compiler's default.
# "none" comes first because from gcc 14 on these flags add up.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    list(APPEND CML_LIBRARY_FLAGS -fcf-protection=none -fcf-protection=branch)
else()
    check_symbol_exists(__ARM_FEATURE_GCS_DEFAULT "" CML_CLAIMS_GCS)
    if(CML_CLAIMS_GCS)
        list(APPEND CML_LIBRARY_FLAGS -mbranch-protection=pac-ret+bti)
    endif()
endif()

# These three definitions change the library's structs, so the tests that include its own headers need them too.
if(CML_PERTURB)
    add_compile_definitions(CML_PERTURB)
endif()

if(CML_SANITIZE STREQUAL "address")
    set(sanitizer -fsanitize=address,undefined)
    list(APPEND CML_USER_FLAGS ${sanitizer} -fno-omit-frame-pointer)
    list(APPEND CML_LINK_FLAGS ${sanitizer})
    list(APPEND CML_LIBRARY_FLAGS ${sanitizer} -fno-omit-frame-pointer)
    add_compile_definitions(CML_SANITIZE_ADDRESS)
    # Undefined behaviour in the project's own code fails its test, rather than only printing.
    add_compile_options(-fno-sanitize-recover=undefined)
elseif(CML_SANITIZE STREQUAL "thread")
    # The library stays uninstrumented and announces its synchronisation. Otherwise the scheduler's own atomics
    # would order the threads of a worker, and hide the races between them.
    list(APPEND CML_USER_FLAGS -fsanitize=thread)
    list(APPEND CML_LINK_FLAGS -fsanitize=thread)
    list(APPEND CML_LIBRARY_FLAGS -fno-sanitize=thread)
    add_compile_definitions(CML_SANITIZE_THREAD)
elseif(NOT CML_SANITIZE STREQUAL "")
    message(FATAL_ERROR "CML_SANITIZE is '${CML_SANITIZE}', but must be 'address', 'thread' or empty.")
endif()
