find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

tenon_add_bundled_plugin(dataset_images
  SOURCES exif.cpp folder.cpp image_file.cpp jpeg.cpp plugin.cpp png.cpp preparation.cpp
          read_ahead.cpp resize.cpp
  PROVIDES dataset:images
  LIBRARIES tenon_data JPEG::JPEG PNG::PNG Threads::Threads)
