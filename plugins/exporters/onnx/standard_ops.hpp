// Standard ops as ONNX nodes. Nothing that is written depends on an extent that is open.
#pragma once

#include "model_draft.hpp"

namespace tenon::onnx {

struct StandardNode {
  const Graph& graph;
  Node node;
  int64_t opset;
  Names inputs;
  std::string output;
};

/// Fails with TN_UNSUPPORTED and the reason.
void write_standard_op(ModelDraft& draft, const StandardNode& source);

}  // namespace tenon::onnx
