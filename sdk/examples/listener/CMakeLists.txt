# From Tenon's root, after a release build:
#
#   cmake -S sdk/examples/listener -B build/example -DCMAKE_PREFIX_PATH=$PWD/build/release
#   cmake --build build/example
#   build/release/bin/tenon plugins --plugin-dir build/example
cmake_minimum_required(VERSION 3.25)
project(GoodEnough LANGUAGES CXX)

find_package(Tenon REQUIRED)
tenon_add_plugin(good_enough SOURCES good_enough.cpp PROVIDES listener:good-enough)
