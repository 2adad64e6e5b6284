# For a backend's own tests too: LIBRARIES tenon_op_harness, and #include "ops/harness.hpp".
add_library(tenon_op_harness STATIC case.cpp backend_check.cpp gradient_check.cpp)
target_link_libraries(tenon_op_harness PUBLIC tenon_test_support)

tenon_add_test(op_tests
  SOURCES op_test.cpp elementwise_cases.cpp layer_cases.cpp movement_cases.cpp spatial_cases.cpp
  LIBRARIES tenon_op_harness)
