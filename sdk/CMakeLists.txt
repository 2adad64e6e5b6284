add_library(tenon_sdk INTERFACE)
add_library(Tenon::sdk ALIAS tenon_sdk)
set_target_properties(tenon_sdk PROPERTIES EXPORT_NAME sdk)
target_include_directories(tenon_sdk INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(tenon_sdk INTERFACE cxx_std_20)

include(cmake/TenonPlugin.cmake)

# With CMAKE_PREFIX_PATH set to this build tree, find_package(Tenon) works.
set(package ${PROJECT_BINARY_DIR}/lib/cmake/Tenon)
foreach(file TenonConfig.cmake TenonPlugin.cmake manifest.c.in plugin.map)
  configure_file(cmake/${file} ${package}/${file} COPYONLY)
endforeach()
