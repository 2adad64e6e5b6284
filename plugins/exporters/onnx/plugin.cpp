#include <tenon/plugin/exporter.hpp>

#include "file_writer.hpp"
#include "graph_writer.hpp"
#include "writable_form.hpp"

namespace tenon::onnx {
namespace {

class OnnxExporter : public Exporter {
 public:
  OnnxExporter(RuntimeRef /*runtime*/, const Dict& options)
      : external_from_(options.at<int64_t>("external_from")),
        extents_{options.at<int64_t>("rows"), options.at<std::string>("sizes", "")} {}

  const char* extension() const override { return ".onnx"; }

  void save(const Graph& model, const std::string& path) override {
    write_files(draft(model), path, external_from_);
  }

  Buffer save_bytes(const Graph& model) override {
    return write_bytes(model.runtime(), draft(model));
  }

  void check_model(const Graph& model) override { draft(model); }

 private:
  ModelDraft draft(const Graph& model) const { return write_graph(writable_form(model, extents_)); }

  uint64_t external_from_;
  OpenExtents extents_;
};

}  // namespace
}  // namespace tenon::onnx

TENON_PLUGIN("onnx-exporter", "0.1.0", registrar) {
  registrar.add<tenon::onnx::OnnxExporter>(
      "onnx", "Writes ONNX models",
      {{"external_from", TN_OPTION_SIZE, "2GiB",
        "A model of this size or more keeps its weights in a second file, NAME.onnx.data"},
       {"rows", TN_OPTION_INT, "1",
        "For a model that must be lowered, the batch size if it cannot stay open"},
       {"sizes", TN_OPTION_STRING, "",
        "For a model that must be lowered, its inputs' open extents after the batch, as in "
        "224/224"}});
}
