tenon_add_test(eager_executor_tests
  SOURCES
    device_test.cpp
    executor_test.cpp
    interpreter_test.cpp
    rematerialization_test.cpp
    training_test.cpp
  DEPENDS custom_ops partial_backend test_device)
target_compile_definitions(eager_executor_tests PRIVATE TENON_HAS_CPU=$<TARGET_EXISTS:cpu>)
