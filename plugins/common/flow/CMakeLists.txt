add_library(tenon_flow STATIC loops.cpp selection.cpp)
target_compile_definitions(tenon_flow PRIVATE TN_PLUGIN)
target_link_libraries(tenon_flow PUBLIC tenon_common)
