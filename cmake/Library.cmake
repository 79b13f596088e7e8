# The targets cml::static and cml::shared, and cml::cml, which is the one that BUILD_SHARED_LIBS picks.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/*.c")

add_library(cml_objects OBJECT ${sources})
target_include_directories(cml_objects PRIVATE include src)
target_compile_options(cml_objects PRIVATE ${CML_LIBRARY_FLAGS})
set_target_properties(cml_objects PROPERTIES C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
# Under LTO the link's flags would decide the ELF notes, and could claim a shadow stack. This file's note forbids that.
set_source_files_properties("${PROJECT_SOURCE_DIR}/src/os/module.c" PROPERTIES COMPILE_OPTIONS -fno-lto)

foreach(kind static shared)
    string(TOUPPER ${kind} type)
    add_library(cml_${kind} ${type} $<TARGET_OBJECTS:cml_objects>)
    add_library(cml::${kind} ALIAS cml_${kind})
    set_target_properties(cml_${kind} PROPERTIES OUTPUT_NAME cml EXPORT_NAME ${kind})
    target_include_directories(cml_${kind} INTERFACE
        "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
    target_compile_features(cml_${kind} INTERFACE c_std_11)
    target_compile_options(cml_${kind} INTERFACE ${CML_USER_FLAGS}
        "$<$<OR:$<COMPILE_LANG_AND_ID:C,GNU>,$<COMPILE_LANG_AND_ID:CXX,GNU>>:${CML_GCC_FLAGS}>"
        "$<$<OR:$<COMPILE_LANG_AND_ID:C,Clang>,$<COMPILE_LANG_AND_ID:CXX,Clang>>:SHELL:${CML_CLANG_FLAGS}>")
    target_link_options(cml_${kind} PUBLIC ${CML_LINK_FLAGS})
endforeach()

# Before 1.0 a minor version may change the ABI.
set_target_properties(cml_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# nodelete: a signal handler and thread destructors point into the library, so dlclose must leave it mapped.
target_link_options(cml_shared PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)

add_library(cml INTERFACE)
add_library(cml::cml ALIAS cml)
if(BUILD_SHARED_LIBS)
    target_link_libraries(cml INTERFACE cml_shared)
else()
    target_link_libraries(cml INTERFACE cml_static)
endif()
