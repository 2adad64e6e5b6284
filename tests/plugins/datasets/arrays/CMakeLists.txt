find_package(ZLIB REQUIRED)

tenon_add_test(arrays_test
  SOURCES dataset_test.cpp files_test.cpp
  LIBRARIES ZLIB::ZLIB ${LIBZIP_LIBRARY})
target_include_directories(arrays_test SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
