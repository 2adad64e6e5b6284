tenon_add_plugin(test_device SOURCES backend.cpp machine.cpp PROVIDES backend:test
                 LIBRARIES Threads::Threads)
target_compile_options(test_device PRIVATE -O0)
