add_library(cpu_machines STATIC every_machine.cpp)
target_include_directories(cpu_machines PUBLIC .)
target_link_libraries(cpu_machines PUBLIC tenon_op_harness)

tenon_add_test(cpu_dense_tests
  SOURCES elementwise_test.cpp layers_test.cpp matmul_test.cpp movement_test.cpp
  LIBRARIES cpu_machines)
