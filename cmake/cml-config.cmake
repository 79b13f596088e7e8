# Read by find_package(cml). Defines cml::cml, cml::static and cml::shared.
include("${CMAKE_CURRENT_LIST_DIR}/cml-targets.cmake")

# The component tls adds cml::tls, cml::tls_static and cml::tls_shared. Only those who ask for it need OpenSSL.
foreach(cml_component IN LISTS cml_FIND_COMPONENTS)
    set(cml_${cml_component}_FOUND FALSE)
    if(cml_component STREQUAL "tls" AND EXISTS "${CMAKE_CURRENT_LIST_DIR}/cml-tls-targets.cmake")
        find_package(OpenSSL 3 QUIET)
        if(OpenSSL_FOUND)
            include("${CMAKE_CURRENT_LIST_DIR}/cml-tls-targets.cmake")
            set(cml_tls_FOUND TRUE)
        endif()
    endif()
    if(cml_FIND_REQUIRED_${cml_component} AND NOT cml_${cml_component}_FOUND)
        set(cml_FOUND FALSE)
        set(cml_NOT_FOUND_MESSAGE "The component ${cml_component} is missing. The only one, tls, needs OpenSSL 3.")
    endif()
endforeach()
