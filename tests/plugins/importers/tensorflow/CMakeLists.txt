# The tests write text, and make binary files from it with the importer's own converter.
set(importer ${PROJECT_SOURCE_DIR}/plugins/importers/tensorflow)
find_package(Boost REQUIRED)
tenon_add_test(tensorflow_importer_test
  SOURCES control_flow_test.cpp files_test.cpp graph_text.cpp lowering_test.cpp training_test.cpp
          ${importer}/text_format.cpp
  LIBRARIES tenon_op_harness tenon_tensorflow_schema Boost::headers)
target_include_directories(tensorflow_importer_test PRIVATE ${importer})
