tenon_add_plugin(partial_backend SOURCES partial_backend.cpp PROVIDES backend:partial)
target_compile_options(partial_backend PRIVATE -O0)
tenon_add_test(graph_executor_tests SOURCES executor_test.cpp DEPENDS partial_backend)
