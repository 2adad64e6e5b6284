find_package(Boost 1.74 REQUIRED)
find_package(Protobuf REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/tenon_events.pb.cc
              ${CMAKE_CURRENT_BINARY_DIR}/tenon_events.pb.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} tenon_events.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS tenon_events.proto)

add_library(tenon_events_schema STATIC ${generated})
target_include_directories(tenon_events_schema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tenon_events_schema PUBLIC protobuf::libprotobuf-lite)

tenon_add_bundled_plugin(listener_tensorboard
  SOURCES event_file.cpp tensorboard.cpp
  PROVIDES listener:tensorboard
  LIBRARIES tenon_events_schema Boost::headers)
