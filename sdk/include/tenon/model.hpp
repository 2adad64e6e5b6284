// Loading and saving models. An empty spec chooses the plugin by the file.
#pragma once

#include <tenon/session.hpp>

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

/// From the bytes of a file, which are not kept.
inline Graph load_model_bytes(RuntimeRef runtime, std::span<const std::byte> bytes,
                              const std::string& importer = {}) {
  Graph model;
  check(tn_model_load_bytes(runtime.get(), bytes.data(), bytes.size(), or_null(importer),
                            model.out()));
  return model;
}

inline std::vector<std::byte> save_model_bytes(const Graph& model,
                                               const std::string& exporter = "onnx") {
  Buffer buffer;
  check(tn_model_save_bytes(model.get(), exporter.c_str(), buffer.out()));
  const std::byte* first = host_pointer(buffer.address());
  return {first, first + buffer.size()};
}

inline void check_save(const Graph& model, const std::string& path,
                       const std::string& exporter = {}) {
  check(tn_model_check_save(model.get(), path.c_str(), or_null(exporter)));
}

}  // namespace tenon
