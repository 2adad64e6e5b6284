find_package(Protobuf REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/tenon_onnx.pb.cc
              ${CMAKE_CURRENT_BINARY_DIR}/tenon_onnx.pb.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} tenon_onnx.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS tenon_onnx.proto)

add_library(tenon_onnx_schema STATIC ${generated})
target_include_directories(tenon_onnx_schema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tenon_onnx_schema PUBLIC protobuf::libprotobuf-lite)
