tenon_add_test(listeners_test SOURCES listeners_test.cpp)
target_include_directories(listeners_test PRIVATE ${PROJECT_SOURCE_DIR}/plugins/listeners)

tenon_add_test(runs_test SOURCES runs_test.cpp)
target_compile_definitions(runs_test PRIVATE
  TENON_FIRST_CHECKPOINT="${CMAKE_CURRENT_SOURCE_DIR}/version-1.tnc")
