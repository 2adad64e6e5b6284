find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy REQUIRED)

tenon_add_bundled_plugin(cpu
  PROVIDES backend:cpu
  LIBRARIES OpenMP::OpenMP_CXX hwy::hwy
  SOURCES
    backend.cpp
    fusion.cpp
    machine.cpp
    node_kernel.cpp
    optimizers.cpp
    parallel.cpp
    random.cpp
    strides.cpp
    attention/attention.cpp
    attention/heads.cpp
    elementwise/chain.cpp
    elementwise/elementwise.cpp
    elementwise/float_steps.cpp
    elementwise/plain_steps.cpp
    elementwise/program.cpp
    movement/indexing.cpp
    movement/rearranging.cpp
    movement/strided_copy.cpp
    product/blocks.cpp
    product/matmul.cpp
    product/packed_weights.cpp
    product/product.cpp
    reduction/folds.cpp
    reduction/reduction.cpp
    reduction/scans.cpp
    rows/cross_entropy.cpp
    rows/layer_norm.cpp
    rows/row_loops.cpp
    rows/softmax.cpp)

# The targets that simd.hpp chooses among. Scalable vectors cannot be kept in arrays.
target_compile_definitions(cpu PRIVATE
  HWY_WANT_SSSE3=1
  "HWY_DISABLED_TARGETS=(HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
target_compile_options(cpu PRIVATE -fno-math-errno)
set_source_files_properties(random.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

add_subdirectory(spatial)

# Highway's sources include themselves again for each instruction set, so each is compiled alone.
get_target_property(sources cpu SOURCES)
foreach(source IN LISTS sources)
  file(STRINGS ${source} is_vector_code REGEX "define HWY_TARGET_INCLUDE")
  if(is_vector_code)
    set_property(SOURCE ${source} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endforeach()
