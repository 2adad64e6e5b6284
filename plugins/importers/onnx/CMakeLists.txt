tenon_add_bundled_plugin(importer_onnx
  SOURCES
    folded_norms.cpp
    functions.cpp
    graph_reader.cpp
    model_file.cpp
    module_path.cpp
    node_order.cpp
    plugin.cpp
    scopes.cpp
    tensor_reader.cpp
    lowerings/activations.cpp
    lowerings/arithmetic.cpp
    lowerings/constants.cpp
    lowerings/control.cpp
    lowerings/indexing.cpp
    lowerings/layers.cpp
    lowerings/lowerings.cpp
    lowerings/reductions.cpp
    lowerings/selection.cpp
    lowerings/sequences.cpp
    lowerings/spatial.cpp
    lowerings/views.cpp
  PROVIDES importer:onnx op:onnx
  LIBRARIES tenon_flow tenon_lowering tenon_onnx_schema)
