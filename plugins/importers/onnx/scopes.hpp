// The names that a file's subgraphs define, and those that they take from the graphs around them.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace tenon::onnx {

class GraphProto;
class NodeProto;

/// What the graph, or one inside it, reads and does not define; each once.
std::vector<std::string> outer_names(const GraphProto& graph);
/// The same for all of a node's subgraphs.
std::vector<std::string> outer_names(const NodeProto& node);

/// Visits each mention of a value's name, in subgraphs too.
using NameVisitor = std::function<void(std::string& name)>;
void for_each_name(NodeProto& node, const NameVisitor& visit);
void for_each_name(GraphProto& graph, const NameVisitor& visit);

/// Moves the initializers of all subgraphs to the main graph, where they are weights like any
/// other. One whose name is in use elsewhere gets a number.
void hoist_initializers(GraphProto& main);

}  // namespace tenon::onnx
