# From Tenon's root, after a release build:
#
#   cmake -S sdk/examples/own_loop -B build/own_loop -DCMAKE_PREFIX_PATH=$PWD/build/release
#   cmake --build build/own_loop
#   build/own_loop/own_loop spirals.onnx
cmake_minimum_required(VERSION 3.25)
project(OwnLoop LANGUAGES CXX)

if(NOT TARGET Tenon::tenon)
  find_package(Tenon REQUIRED)
endif()
add_executable(own_loop own_loop.cpp)
target_link_libraries(own_loop PRIVATE Tenon::tenon)
