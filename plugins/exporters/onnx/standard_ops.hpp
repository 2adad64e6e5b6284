// Standard ops as ONNX nodes. Nothing that is written depends on an extent that is open.
#pragma once

#include "model_draft.hpp"

namespace tenon::onnx {

/// For a graph that did not come from ONNX. This opset is the first with Gelu.
inline constexpr int64_t default_opset = 20;

struct StandardNode {
  const Graph& graph;
  Node node;
  int64_t opset;
  Names inputs;
  std::string output;
};

/// Whether the node is a standard op that can be written without lowering it.
bool has_onnx_form(const Graph& graph, const Node& node);

/// Fails with TN_UNSUPPORTED and the reason.
void write_standard_op(ModelDraft& draft, const StandardNode& source);

}  // namespace tenon::onnx
