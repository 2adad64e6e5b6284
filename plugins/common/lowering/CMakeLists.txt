add_library(tenon_lowering STATIC
  einsum.cpp
  formulas.cpp
  neighbours.cpp
  noise.cpp
  rearranging.cpp
  rows.cpp
  shapes.cpp)
target_compile_definitions(tenon_lowering PRIVATE TN_PLUGIN)
target_link_libraries(tenon_lowering PUBLIC tenon_common)
