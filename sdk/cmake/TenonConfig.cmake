# Gives Tenon::tenon for programs, and Tenon::sdk and tenon_add_plugin() for plugins.
include(${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TenonPlugin.cmake)
