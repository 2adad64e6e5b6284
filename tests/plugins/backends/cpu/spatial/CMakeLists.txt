tenon_add_test(cpu_spatial_tests
  SOURCES batch_norm_test.cpp convolution_test.cpp layout_test.cpp
  LIBRARIES cpu_machines)
