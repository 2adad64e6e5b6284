tenon_add_plugin(host_kernel_op SOURCES host_kernel_op.cpp)
tenon_add_test(reference_tests SOURCES reference_test.cpp LIBRARIES tenon_op_harness
               DEPENDS host_kernel_op)
target_include_directories(reference_tests PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
