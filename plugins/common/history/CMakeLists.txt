add_library(tenon_history STATIC history.cpp recorder.cpp)
target_compile_definitions(tenon_history PRIVATE TN_PLUGIN)
target_link_libraries(tenon_history PUBLIC tenon_common)
