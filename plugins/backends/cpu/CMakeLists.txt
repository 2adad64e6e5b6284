find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy REQUIRED)

tenon_add_bundled_plugin(cpu
  PROVIDES backend:cpu
  LIBRARIES OpenMP::OpenMP_CXX hwy::hwy
  SOURCES
    backend.cpp
    fusion.cpp
    machine.cpp
    parallel.cpp
    product/blocks.cpp
    product/product.cpp)

# The targets that simd.hpp chooses among. Scalable vectors cannot be kept in arrays.
target_compile_definitions(cpu PRIVATE
  HWY_WANT_SSSE3=1
  "HWY_DISABLED_TARGETS=(HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
target_compile_options(cpu PRIVATE -fno-math-errno)

add_subdirectory(spatial)
