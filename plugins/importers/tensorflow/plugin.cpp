#include <tenon/plugin/importer.hpp>

#include "lowerings/lowerings.hpp"
#include "model_reader.hpp"

namespace tenon::tensorflow {
namespace {

class TensorFlowImporter : public Importer {
 public:
  TensorFlowImporter(RuntimeRef runtime, const Dict& options)
      : runtime_(runtime), options_(options.clone()) {}

  tn_match probe(const std::string& source) override { return probe_path(source); }

  Graph load(const std::string& source, const Dict& /*sizes*/) override {
    return in_context(source, [&] {
      return read_model(runtime_, ModelFile(std::filesystem::path(source)), options_);
    });
  }

  tn_match probe_bytes(std::string_view bytes) override { return probe_content(bytes); }

  Graph load_bytes(std::string_view bytes) override {
    return in_context("the model in memory",
                      [&] { return read_model(runtime_, ModelFile(bytes), options_); });
  }

 private:
  RuntimeRef runtime_;
  Dict options_;
};

}  // namespace
}  // namespace tenon::tensorflow

TENON_PLUGIN("tensorflow-importer", "0.1.0", registrar) {
  registrar.add<tenon::tensorflow::TensorFlowImporter>(
      "tensorflow", "Reads TensorFlow's frozen graphs and SavedModels",
      {{"signature", TN_OPTION_STRING, "",
        "The signature of a SavedModel to load (its only one, or serving_default)"},
       {"checksums", TN_OPTION_BOOL, "1", "Checks a SavedModel's variables when it is loaded"}});
  tenon::tensorflow::add_lowerings(registrar);
}
