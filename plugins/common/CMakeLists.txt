add_library(tenon_common STATIC
  atomic_file.cpp
  view_kernels.cpp)
target_compile_definitions(tenon_common PRIVATE TN_PLUGIN)
target_include_directories(tenon_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(tenon_common PUBLIC Tenon::sdk)
