add_check_test(properties/programs programs.c generate.c perform.c calls.c ledger.c)
if(CML_SANITIZE STREQUAL "thread")
    add_check_test(properties/races races.c)
endif()
