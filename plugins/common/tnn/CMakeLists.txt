find_package(ZLIB REQUIRED)
find_program(TENON_FLATC flatc REQUIRED)
find_path(TENON_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/tenon_tnn_generated.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${TENON_FLATC} --cpp --scoped-enums -o ${CMAKE_CURRENT_BINARY_DIR} tenon_tnn.fbs
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS tenon_tnn.fbs)

# The schema and the frame of a .tnn file. It calls nothing of the ABI, so tests may link it too.
add_library(tenon_tnn STATIC frame.cpp ${generated})
target_include_directories(tenon_tnn PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/../..)
target_include_directories(tenon_tnn SYSTEM PUBLIC
  ${CMAKE_CURRENT_BINARY_DIR} ${TENON_FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(tenon_tnn PUBLIC Tenon::sdk PRIVATE ZLIB::ZLIB)
