tenon_add_test(listeners_test SOURCES listeners_test.cpp)
target_include_directories(listeners_test PRIVATE ${PROJECT_SOURCE_DIR}/plugins/listeners)
