tenon_add_bundled_plugin(exporter_onnx
  SOURCES
    file_writer.cpp
    graph_writer.cpp
    model_draft.cpp
    plugin.cpp
    standard_ops.cpp
  PROVIDES exporter:onnx
  LIBRARIES tenon_onnx_schema)
