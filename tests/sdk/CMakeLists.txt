foreach(example fine_tune own_loop)
  add_subdirectory(${PROJECT_SOURCE_DIR}/sdk/examples/${example} ${example})
endforeach()

tenon_add_test(sdk_tests
  SOURCES autograd_test.cpp embedding_test.cpp nn_test.cpp tensor_test.cpp
  DEPENDS fine_tune own_loop)
target_include_directories(sdk_tests SYSTEM PRIVATE ${TENON_DLPACK_INCLUDE_DIR})
target_compile_definitions(sdk_tests PRIVATE
  TENON_FINE_TUNE="$<TARGET_FILE:fine_tune>" TENON_OWN_LOOP="$<TARGET_FILE:own_loop>")
