// How a graph holds what an ONNX file says beyond its nodes and values: the importer writes these
// keys and the exporter reads them.
#pragma once

#include <cstdint>
#include <string_view>

namespace tenon::onnx {

/// What ONNX's default domain is called in a graph.
inline constexpr const char* default_domain = "onnx";
inline constexpr const char* training_domain = "ai.onnx.preview.training";

/// The most that a protobuf message, and so a model's own file, can hold.
inline constexpr uint64_t max_message_bytes = INT32_MAX;

/// An attribute that lists those of a node that a graph cannot hold, such as types. Such a node
/// can be inspected, but neither run nor saved.
inline constexpr const char* unread_attributes = "tenon.unread";

/// An attribute of a node with subgraphs: how many values of outer scopes they read. Those are the
/// last inputs of the node, and of each subgraph.
inline constexpr const char* outer_input_count = "tenon.outer_inputs";

/// An attribute of a node whose op ONNX's specification and its test suite define differently in
/// some uses: the specification is meant.
inline constexpr const char* by_specification = "tenon.by_specification";

/// The property of a node in the file that holds its module path.
inline constexpr const char* scope_property = "tenon.scope";

/// Keys of a graph's metadata.
namespace keys {
inline constexpr const char* ir_version = "onnx.ir_version";
inline constexpr const char* producer_name = "onnx.producer_name";
inline constexpr const char* producer_version = "onnx.producer_version";
inline constexpr const char* domain = "onnx.domain";
inline constexpr const char* model_version = "onnx.model_version";
inline constexpr const char* doc_string = "onnx.doc_string";
inline constexpr const char* graph_name = "onnx.graph_name";
inline constexpr const char* graph_doc_string = "onnx.graph_doc_string";
/// The inputs and outputs that the file declares as optionals.
inline constexpr const char* optionals = "onnx.optionals";

/// Followed by a domain; holds its version.
inline constexpr std::string_view opset_prefix = "onnx.opset.";
/// Followed by the key of one of the model's properties, unless that is one of Tenon's own.
inline constexpr std::string_view property_prefix = "onnx.property.";
inline constexpr std::string_view own_prefix = "tenon.";
}  // namespace keys

}  // namespace tenon::onnx
