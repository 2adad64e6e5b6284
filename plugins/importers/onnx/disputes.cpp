#include "disputes.hpp"

#include "common/onnx/conventions.hpp"

namespace tenon::onnx {

bool has_disputed_uses(std::string_view domain, std::string_view op) {
  if (domain == training_domain) return op == "Adam";
  return domain == default_domain && (op == "Resize" || op == "MaxUnpool" || op == "QLinearMatMul");
}

// Their models are made for ONNX Runtime, which sides with the specification. The third is its
// quantiser.
bool follows_specification(std::string_view producer) {
  return producer == "pytorch" || producer == "tf2onnx" || producer == "onnx.quantize";
}

void expect_specification(const Call& call, std::string_view use) {
  if (call.attr(by_specification, false)) return;
  fail(TN_UNSUPPORTED, "ONNX's specification and its test suite disagree on ", use,
       "; to follow the specification, set importer.onnx.", specification_option, "=1");
}

}  // namespace tenon::onnx
