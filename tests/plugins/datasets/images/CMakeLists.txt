find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

add_library(test_image_files STATIC image_files.cpp)
target_link_libraries(test_image_files PRIVATE JPEG::JPEG PNG::PNG)

tenon_add_test(images_test SOURCES images_test.cpp LIBRARIES test_image_files)
