add_executable(subject programs/subject.c)
target_compile_options(subject PRIVATE -g)
target_link_libraries(subject PRIVATE cml::static)

set(environment "SUBJECT=$<TARGET_FILE:subject>" "SCRIPT=${PROJECT_SOURCE_DIR}/tools/cml-gdb.py"
    "SANITIZE=${CML_SANITIZE}" "LIBRARY=$<TARGET_FILE:cml::static>" "INCLUDE=${PROJECT_SOURCE_DIR}/include")
add_script_tests(observe/debuggers debuggers.sh ENVIRONMENT ${environment})
add_script_tests(observe/trace trace.sh ENVIRONMENT ${environment})
