# Installs the man pages of docs/man, each with an alias for every name in its NAME section.

file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/docs/man/*.3")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

set(aliases "")
foreach(page IN LISTS pages)
    get_filename_component(topic "${page}" NAME_WE)
    file(STRINGS "${page}" line REGEX "^${topic}, .* \\\\- " LIMIT_COUNT 1)
    string(REGEX REPLACE " \\\\- .*" "" line "${line}")
    string(REGEX MATCHALL "(cml|CML)_[A-Za-z0-9_]+" names "${line}")
    foreach(name IN LISTS names)
        file(WRITE "${PROJECT_BINARY_DIR}/man/${name}.3" ".so man3/${topic}.3\n")
        list(APPEND aliases "${PROJECT_BINARY_DIR}/man/${name}.3")
    endforeach()
endforeach()
install(FILES ${pages} ${aliases} DESTINATION "${CMAKE_INSTALL_MANDIR}/man3")
