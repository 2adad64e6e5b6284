if(NOT TARGET tenon_nccl_host OR NOT TARGET cuda_emulation)
  return()
endif()

add_library(nccl_double SHARED nccl_double.cpp)
target_include_directories(nccl_double PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(nccl_double SYSTEM PRIVATE ${TENON_NCCL_INCLUDE_DIR})
target_link_libraries(nccl_double PRIVATE tenon_cuda_headers PUBLIC cuda_emulation)
set_target_properties(nccl_double PROPERTIES
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

tenon_add_plugin(nccl_emulated PROVIDES communicator:nccl LIBRARIES tenon_nccl_host nccl_double)
tenon_add_plugin(threads SOURCES threads.cpp PROVIDES communicator:threads)
target_include_directories(threads PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(threads PRIVATE -O0)

# The doubles are looked up by name, so they are linked though nothing refers to them.
tenon_add_test(nccl_tests SOURCES nccl_test.cpp LIBRARIES nccl_double
               DEPENDS cuda_emulated nccl_emulated threads)
target_link_options(nccl_tests PRIVATE LINKER:--no-as-needed)
