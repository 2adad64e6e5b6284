tenon_add_plugin(careless_ops SOURCES careless_ops.cpp PROVIDES op:careless)
target_compile_options(careless_ops PRIVATE -O0)

tenon_add_test(collector_tests SOURCES collectors_test.cpp DEPENDS careless_ops)
