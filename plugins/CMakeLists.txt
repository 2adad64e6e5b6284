add_custom_target(tenon_plugins)

# A bundled plugin is built as anyone's is, and may also use common/.
function(tenon_add_bundled_plugin target)
  tenon_add_plugin(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE tenon_common)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  add_dependencies(tenon_plugins ${target})
endfunction()

add_subdirectory(common)

# One folder, one plugin. The libraries in common/ are built for those that use them.
file(GLOB plugins CONFIGURE_DEPENDS */*/CMakeLists.txt)
foreach(plugin IN LISTS plugins)
  cmake_path(GET plugin PARENT_PATH folder)
  if(folder MATCHES "/plugins/common/[^/]+$")
    add_subdirectory(${folder} EXCLUDE_FROM_ALL)
  else()
    tenon_add_part(${folder})
  endif()
endforeach()
