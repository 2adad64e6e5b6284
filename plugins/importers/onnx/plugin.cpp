#include <strings.h>

#include <filesystem>
#include <tenon/plugin/importer.hpp>

#include "disputes.hpp"
#include "graph_reader.hpp"
#include "lowerings/lowerings.hpp"
#include "model_file.hpp"

namespace tenon::onnx {
namespace {

class OnnxImporter : public Importer {
 public:
  OnnxImporter(RuntimeRef runtime, const Dict& options)
      : runtime_(runtime), trusts_specification_(options.at<bool>(specification_option)) {}

  tn_match probe(const std::string& source) override {
    if (begins_like_model(source)) return TN_MATCH_CONTENT;
    const bool named = strcasecmp(std::filesystem::path(source).extension().c_str(), ".onnx") == 0;
    return named ? TN_MATCH_NAME : TN_MATCH_NONE;
  }

  Graph load(const std::string& source, const Dict& /*sizes*/) override {
    return in_context(
        source, [&] { return read_graph(runtime_, ModelFile(source), trusts_specification_); });
  }

  tn_match probe_bytes(std::string_view bytes) override {
    return bytes_begin_like_model(bytes) ? TN_MATCH_CONTENT : TN_MATCH_NONE;
  }

  Graph load_bytes(std::string_view bytes) override {
    const std::string name = "the model in memory";
    return in_context(
        name, [&] { return read_graph(runtime_, ModelFile(name, bytes), trusts_specification_); });
  }

 private:
  RuntimeRef runtime_;
  bool trusts_specification_;
};

}  // namespace
}  // namespace tenon::onnx

TENON_PLUGIN("onnx-importer", "0.1.0", registrar) {
  registrar.add<tenon::onnx::OnnxImporter>(
      "onnx", "Reads ONNX models",
      {{tenon::onnx::specification_option, TN_OPTION_BOOL, "0",
        "Where ONNX's specification and its test suite disagree, follow the first in any model"}});
  tenon::onnx::add_lowerings(registrar);
}
