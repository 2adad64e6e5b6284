// The order in which a file's nodes can run.
#pragma once

#include <string>
#include <vector>

namespace tenon::onnx {

class GraphProto;
class NodeProto;

/// The file's own order wherever that will do. Fails for a cycle.
std::vector<const NodeProto*> running_order(const GraphProto& graph);

/// For messages, as in `node "conv1" (Conv)`.
std::string describe(const NodeProto& node);

}  // namespace tenon::onnx
