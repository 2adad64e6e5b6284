# Not by oneDNN's own package file, which on Debian demands the OpenCL headers.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
target_include_directories(cpu SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(cpu PRIVATE ${DNNL_LIBRARY})

target_sources(cpu PRIVATE
  batch_norm.cpp
  batch_norm_loops.cpp
  channel_sum.cpp
  conv/block_product.cpp
  conv/convolution.cpp
  conv/direct.cpp
  conv/direct_geometry.cpp
  conv/onednn.cpp
  conv/patches.cpp
  conv/winograd.cpp
  conv/winograd_transforms.cpp
  conversion.cpp
  plane_loops.cpp
  pooling.cpp
  pooling_loops.cpp
  spatial.cpp
  tail.cpp)
