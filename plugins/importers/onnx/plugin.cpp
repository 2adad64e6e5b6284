#include <strings.h>

#include <filesystem>
#include <tenon/plugin/importer.hpp>

#include "graph_reader.hpp"
#include "lowerings/lowerings.hpp"
#include "model_file.hpp"

namespace tenon::onnx {
namespace {

class OnnxImporter : public Importer {
 public:
  explicit OnnxImporter(RuntimeRef runtime) : runtime_(runtime) {}

  tn_match probe(const std::string& source) override {
    if (begins_like_model(source)) return TN_MATCH_CONTENT;
    const bool named = strcasecmp(std::filesystem::path(source).extension().c_str(), ".onnx") == 0;
    return named ? TN_MATCH_NAME : TN_MATCH_NONE;
  }

  Graph load(const std::string& source, const Dict& /*sizes*/) override {
    return in_context(source, [&] { return read_graph(runtime_, ModelFile(source)); });
  }

  tn_match probe_bytes(std::string_view bytes) override {
    return bytes_begin_like_model(bytes) ? TN_MATCH_CONTENT : TN_MATCH_NONE;
  }

  Graph load_bytes(std::string_view bytes) override {
    const std::string name = "the model in memory";
    return in_context(name, [&] { return read_graph(runtime_, ModelFile(name, bytes)); });
  }

 private:
  RuntimeRef runtime_;
};

}  // namespace
}  // namespace tenon::onnx

TENON_PLUGIN("onnx-importer", "0.1.0", registrar) {
  registrar.add<tenon::onnx::OnnxImporter>("onnx", "Reads ONNX models");
  tenon::onnx::add_lowerings(registrar);
}
