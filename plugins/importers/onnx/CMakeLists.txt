tenon_add_bundled_plugin(importer_onnx
  SOURCES
    folded_norms.cpp
    graph_reader.cpp
    model_file.cpp
    module_path.cpp
    node_order.cpp
    plugin.cpp
    tensor_reader.cpp
    lowerings/activations.cpp
    lowerings/arithmetic.cpp
    lowerings/constants.cpp
    lowerings/indexing.cpp
    lowerings/layers.cpp
    lowerings/lowerings.cpp
    lowerings/reductions.cpp
    lowerings/spatial.cpp
    lowerings/views.cpp
  PROVIDES importer:onnx op:onnx
  LIBRARIES tenon_lowering tenon_onnx_schema)
