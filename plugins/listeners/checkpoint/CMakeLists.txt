find_package(ZLIB REQUIRED)

tenon_add_bundled_plugin(listener_checkpoint
  SOURCES checkpoint.cpp folder.cpp state_file.cpp
  PROVIDES listener:checkpoint
  LIBRARIES ZLIB::ZLIB)
