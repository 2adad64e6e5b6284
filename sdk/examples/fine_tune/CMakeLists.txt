# From Tenon's root, after a release build:
#
#   cmake -S sdk/examples/fine_tune -B build/fine_tune -DCMAKE_PREFIX_PATH=$PWD/build/release
#   cmake --build build/fine_tune
#   build/fine_tune/fine_tune model.onnx data.npz tuned.onnx
cmake_minimum_required(VERSION 3.25)
project(FineTune LANGUAGES C)

if(NOT TARGET Tenon::tenon)
  find_package(Tenon REQUIRED)
endif()
add_executable(fine_tune fine_tune.c)
target_link_libraries(fine_tune PRIVATE Tenon::tenon)
