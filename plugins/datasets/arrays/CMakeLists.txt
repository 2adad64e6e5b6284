find_package(ZLIB REQUIRED)
# libzip's own CMake package insists on its command-line tools, which distributions ship apart.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)

tenon_add_bundled_plugin(dataset_arrays
  SOURCES array.cpp array_file.cpp array_header.cpp byte_source.cpp plugin.cpp preparation.cpp
          unpacking.cpp zip_reader.cpp zip_writer.cpp
  PROVIDES dataset:arrays
  LIBRARIES tenon_data ZLIB::ZLIB ${LIBZIP_LIBRARY})
target_include_directories(dataset_arrays SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
