# The targets cml::tls_static and cml::tls_shared, and cml::tls, which is the one that BUILD_SHARED_LIBS picks. They
# use libcml as any program does, and are left out where OpenSSL 3 is not found.

find_package(OpenSSL 3 QUIET)
if(NOT OpenSSL_FOUND)
    message(STATUS "Leaving out cml::tls, which needs OpenSSL 3 (on Debian: libssl-dev)")
    return()
endif()

foreach(kind static shared)
    string(TOUPPER ${kind} type)
    add_library(cml_tls_${kind} ${type}
        config.c connection.c context.c host_index.c identity.c info.c names.c pem_file.c protocols.c resumption.c
        session_cache.c side.c status.c ticket_keys.c transport.c trust.c wire.c)
    add_library(cml::tls_${kind} ALIAS cml_tls_${kind})
    set_target_properties(cml_tls_${kind} PROPERTIES
        OUTPUT_NAME cml-tls EXPORT_NAME tls_${kind} C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
    target_include_directories(cml_tls_${kind} PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
    target_include_directories(cml_tls_${kind} PRIVATE "${PROJECT_SOURCE_DIR}/src") # for the inline code of base/
    target_link_libraries(cml_tls_${kind} PUBLIC cml_${kind} PRIVATE OpenSSL::SSL)
endforeach()

get_target_property(soversion cml_shared SOVERSION)
set_target_properties(cml_tls_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${soversion} INSTALL_RPATH $ORIGIN)

add_library(cml_tls INTERFACE)
add_library(cml::tls ALIAS cml_tls)
set_target_properties(cml_tls PROPERTIES EXPORT_NAME tls)
if(BUILD_SHARED_LIBS)
    target_link_libraries(cml_tls INTERFACE cml_tls_shared)
else()
    target_link_libraries(cml_tls INTERFACE cml_tls_static)
endif()

# package_dir and the pc_ variables are those of cmake/Install.cmake.
if(CML_INSTALL)
    install(TARGETS cml_tls cml_tls_static cml_tls_shared EXPORT cml-tls)
    install(DIRECTORY include/ TYPE INCLUDE)
    install(EXPORT cml-tls NAMESPACE cml:: FILE cml-tls-targets.cmake DESTINATION "${package_dir}")
    configure_file(cml-tls.pc.in cml-tls.pc @ONLY)
    install(FILES "${CMAKE_CURRENT_BINARY_DIR}/cml-tls.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endif()
