if(NOT TARGET tenon_server)
  return()
endif()

# For the benchmark too.
add_library(tenon_test_server STATIC server_process.cpp)
target_include_directories(tenon_test_server INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(tenon_test_server PRIVATE TENON_SERVER="$<TARGET_FILE:tenon_server>")
target_compile_options(tenon_test_server PRIVATE -O0)
add_dependencies(tenon_test_server tenon_server)

tenon_add_test(server_test
  SOURCES safety_test.cpp service_test.cpp
  LIBRARIES tenon_executor_contract tenon_inference_schema tenon_serving tenon_test_onnx_models
            tenon_test_server
  DEPENDS custom_ops tenon_launcher)
target_compile_definitions(server_test PRIVATE TENON_LAUNCHER="$<TARGET_FILE:tenon_launcher>")

set(TENON_TRITON_PYTHON "" CACHE FILEPATH "A Python with tritonclient[grpc], to test the server with")
if(TENON_TRITON_PYTHON)
  add_test(NAME Inference.TritonsClientWorks
    COMMAND ${TENON_TRITON_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/triton_client_test.py
            $<TARGET_FILE_DIR:tenon_server>)
endif()
