// Which module of the original model a node came from.
#pragma once

#include <string>

namespace tenon::onnx {

class NodeProto;

/// As in "encoder.layer.0.attention"; empty if the exporter left no trace of it.
std::string module_path(const NodeProto& node);

}  // namespace tenon::onnx
