# musl with Debian's wrapper around gcc. The tests need the kernel's headers, which the wrapper hides.
set(CMAKE_C_COMPILER musl-gcc)
set(kernel_headers "${CMAKE_BINARY_DIR}/kernel-headers")
file(MAKE_DIRECTORY "${kernel_headers}")
foreach(folder linux asm-generic x86_64-linux-gnu/asm)
    get_filename_component(name ${folder} NAME)
    file(CREATE_LINK /usr/include/${folder} "${kernel_headers}/${name}" SYMBOLIC)
endforeach()
set(CMAKE_C_FLAGS_INIT "-idirafter ${kernel_headers}")
