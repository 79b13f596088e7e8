set(environment "EXAMPLES=$<TARGET_FILE_DIR:search>" "SANITIZE=${CML_SANITIZE}")
add_script_tests(examples programs.sh ENVIRONMENT ${environment})
add_script_tests(search search.sh ENVIRONMENT ${environment})
