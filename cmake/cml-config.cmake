# Read by find_package(cml). Defines cml::cml, cml::static and cml::shared.
include("${CMAKE_CURRENT_LIST_DIR}/cml-targets.cmake")
