tenon_add_test(cpu_spatial_tests
  SOURCES batch_norm_test.cpp convolution_test.cpp every_machine.cpp layout_test.cpp
  LIBRARIES tenon_op_harness)
