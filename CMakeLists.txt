cmake_minimum_required(VERSION 3.25)
project(Tenon VERSION 0.1.0 LANGUAGES C CXX)

option(TENON_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TENON_WERROR "Treat warnings as errors" OFF)
option(TENON_SERVING "Build tenon-server and the executor remote, if gRPC is found" ON)
set(TENON_SANITIZERS "" CACHE STRING "For -fsanitize=, as in address,undefined")
set(TENON_ONLY "" CACHE STRING
    "A regular expression: only the plugins, hosts and tests whose folders it matches are built")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree is laid out as an installation is.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(TENON_PLUGIN_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tenon/plugins)

add_compile_options(-Wall -Wextra $<$<BOOL:${TENON_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 finds overlaps that cannot happen in std::string's own code.
  add_compile_options(-Wno-restrict)
endif()
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # A warning for headers, which it takes every included source for.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()
if(TENON_SANITIZERS)
  add_compile_options(-fsanitize=${TENON_SANITIZERS} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TENON_SANITIZERS})
endif()

if(PROJECT_IS_TOP_LEVEL)
  find_program(TENON_CCACHE ccache)
  if(TENON_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_C_COMPILER_LAUNCHER ${TENON_CCACHE})
    set(CMAKE_CXX_COMPILER_LAUNCHER ${TENON_CCACHE})
  endif()
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=mold TENON_HAS_MOLD)
  if(TENON_HAS_MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

find_package(Threads REQUIRED)

# ThreadSanitizer cannot see the locks in a gRPC that was built without it.
find_package(PkgConfig QUIET)
if(TENON_SERVING AND PkgConfig_FOUND AND NOT TENON_SANITIZERS MATCHES thread)
  pkg_check_modules(GRPC QUIET IMPORTED_TARGET grpc++)
endif()
if(TENON_SERVING AND NOT TARGET PkgConfig::GRPC)
  message(STATUS "Without gRPC: tenon-server and the executor remote are left out")
endif()

# add_subdirectory(), unless TENON_ONLY leaves the folder out.
function(tenon_add_part folder)
  cmake_path(ABSOLUTE_PATH folder)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
  if(NOT TENON_ONLY OR name MATCHES "${TENON_ONLY}")
    add_subdirectory(${folder})
  endif()
endfunction()

add_subdirectory(sdk)
add_subdirectory(core)
add_subdirectory(plugins)
tenon_add_part(hosts)
if(TENON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
