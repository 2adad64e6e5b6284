# What the local executors share.
add_library(tenon_execution STATIC
  backends.cpp
  claims.cpp
  discipline.cpp
  placement.cpp
  profile.cpp)
target_compile_definitions(tenon_execution PRIVATE TN_PLUGIN)
target_link_libraries(tenon_execution PUBLIC tenon_common)
