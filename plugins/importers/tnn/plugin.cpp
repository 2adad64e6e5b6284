#include <strings.h>

#include <filesystem>
#include <tenon/plugin/importer.hpp>

#include "common/tnn/frame.hpp"
#include "model_reader.hpp"

namespace tenon::tnn {
namespace {

bool begins_with_magic(const std::string& path) {
  std::string start(magic.size(), '\0');
  tn_error_release(guard([&] { Container::of_file(path).read(0, start.data(), start.size()); }));
  return start == magic;
}

class TnnImporter : public Importer {
 public:
  explicit TnnImporter(RuntimeRef runtime) : runtime_(runtime) {}

  tn_match probe(const std::string& source) override {
    if (begins_with_magic(source)) return TN_MATCH_CONTENT;
    const bool named = strcasecmp(std::filesystem::path(source).extension().c_str(), ".tnn") == 0;
    return named ? TN_MATCH_NAME : TN_MATCH_NONE;
  }

  Graph load(const std::string& source, const Dict& /*sizes*/) override {
    return read(source, Container::of_file(source));
  }

  tn_match probe_bytes(std::string_view bytes) override {
    return bytes.starts_with(magic) ? TN_MATCH_CONTENT : TN_MATCH_NONE;
  }

  Graph load_bytes(std::string_view bytes) override {
    return read("the model in memory", Container::of_bytes(bytes));
  }

 private:
  Graph read(const std::string& source, Container container) const {
    Graph model = in_context(source, [&] { return read_model(runtime_, container); });
    model.metadata().set("source", source);
    return model;
  }

  RuntimeRef runtime_;
};

}  // namespace
}  // namespace tenon::tnn

TENON_PLUGIN("tnn-importer", "0.1.0", registrar) {
  registrar.add<tenon::tnn::TnnImporter>("tnn", "Reads Tenon's own format");
}
