// Loading, running and saving models. An empty spec chooses the plugin by the file.
#pragma once

#include <tenon/graph.hpp>

namespace tenon {

inline Graph load_model(RuntimeRef runtime, const std::string& source,
                        const std::string& importer = {}, const Dict& sizes = {}) {
  Graph model;
  check(tn_model_load(runtime.get(), source.c_str(), or_null(importer), sizes.get(), model.out()));
  return model;
}

inline void save_model(const Graph& model, const std::string& path,
                       const std::string& exporter = {}) {
  check(tn_model_save(model.get(), path.c_str(), or_null(exporter)));
}

inline void check_save(const Graph& model, const std::string& path,
                       const std::string& exporter = {}) {
  check(tn_model_check_save(model.get(), path.c_str(), or_null(exporter)));
}

class Session : public Handle<tn_session> {
 public:
  explicit Session(const Graph& model) { check(tn_session_create(model.get(), out())); }

  Dict run(const Dict& inputs) const {
    Dict outputs;
    check(tn_session_run(get(), inputs.get(), outputs.out()));
    return outputs;
  }
  Dict plan(const Dict& inputs) const {
    Dict report;
    check(tn_session_plan(get(), inputs.get(), report.out()));
    return report;
  }
};

}  // namespace tenon
