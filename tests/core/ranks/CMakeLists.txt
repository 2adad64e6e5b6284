tenon_add_plugin(tripwire_op SOURCES tripwire_op.cpp PROVIDES op:test)
target_compile_options(tripwire_op PRIVATE -O0)

tenon_add_test(ranks_test SOURCES ranks_test.cpp DEPENDS tripwire_op)
tenon_test_on_device(ranks_test *OfOneProcess*:*Statistics*:*OwnParts*)
