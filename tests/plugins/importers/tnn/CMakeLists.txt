# For the exporter too: each is tested by the other.
tenon_add_test(tnn_test SOURCES tnn_test.cpp LIBRARIES tenon_tnn DEPENDS custom_ops)
target_compile_definitions(tnn_test PRIVATE TENON_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}")
