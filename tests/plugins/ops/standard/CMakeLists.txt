tenon_add_test(standard_tests
  SOURCES composite_test.cpp gradient_test.cpp rewrite_test.cpp shape_test.cpp
  LIBRARIES tenon_op_harness)
