#include <tenon/plugin/importer.hpp>

#include "models.hpp"

namespace tenon::zoo {
namespace {

constexpr std::string_view prefix = "zoo:";

struct Model {
  std::string_view name;
  Graph (*build)(uint64_t seed, const Request& request);
  std::span<const std::string_view> keys;
};

constexpr std::string_view mlp_keys[] = {"input", "classes", "outputs", "hidden", "dropout"};
constexpr std::string_view cnn_keys[] = {"input", "classes", "outputs", "channels", "hidden"};
constexpr std::string_view resnet_keys[] = {"input", "classes", "outputs", "width"};
constexpr std::string_view gpt_keys[] = {"vocab", "context", "width", "layers", "heads", "dropout"};

constexpr Model models[] = {{"mlp", mlp, mlp_keys},
                            {"cnn", cnn, cnn_keys},
                            {"resnet18", resnet18, resnet_keys},
                            {"resnet50", resnet50, resnet_keys},
                            {"gpt", gpt, gpt_keys}};

const Model& find_model(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Model& model : models) {
    if (model.name == name) return model;
    names.push_back(model.name);
  }
  fail(TN_INVALID, "the zoo has no model ", quote(name), "; it has ", join(names));
}

class ZooImporter : public Importer {
 public:
  explicit ZooImporter(RuntimeRef runtime) : runtime_(runtime) {}

  tn_match probe(const std::string& source) override {
    return source.starts_with(prefix) ? TN_MATCH_CONTENT : TN_MATCH_NONE;
  }

  Graph load(const std::string& source, const Dict& sizes) override {
    return in_context(source, [&] {
      require(source.starts_with(prefix), "expected zoo:NAME[:key=value,...]");
      const std::string_view spec = std::string_view(source).substr(prefix.size());
      const size_t colon = spec.find(':');
      const Model& model = find_model(spec.substr(0, colon));
      const Request request(colon == spec.npos ? "" : spec.substr(colon + 1), model.keys, sizes);
      const RuntimeScope scope(runtime_);
      Graph graph = model.build(runtime_.option("seed").as_int, request);
      graph.metadata().set("source", source);
      return graph;
    });
  }

 private:
  RuntimeRef runtime_;
};

}  // namespace
}  // namespace tenon::zoo

TENON_PLUGIN("zoo", "0.1.0", registrar) {
  registrar.add<tenon::zoo::ZooImporter>(
      "zoo", "Fresh models, sized from the data: zoo:mlp, cnn, resnet18, resnet50 and gpt");
}
