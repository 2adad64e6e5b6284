// Parsing a model's file while its weights stay in it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

namespace tenon::onnx {

class ModelProto;
class TensorProto;

struct ByteRange {
  uint64_t offset = 0;
  uint64_t length = 0;
};

using RawRanges = std::unordered_map<const TensorProto*, ByteRange>;

class ModelFile {
 public:
  explicit ModelFile(std::string path);
  /// From a file's bytes, which must outlive it. `name` stands for the path.
  ModelFile(std::string name, std::string_view bytes);
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;
  ~ModelFile();

  const std::string& path() const { return path_; }
  /// Empty for one that lies in a file.
  std::string_view bytes() const { return bytes_; }
  /// With its functions written out, and every initializer in the main graph.
  const ModelProto& model() const { return *model_; }
  /// Where a tensor's raw_data lies, if it was left in the file for its size; or else null.
  const ByteRange* raw_range(const TensorProto& tensor) const;

 private:
  void parse(uint64_t size);

  std::string path_;
  std::string_view bytes_;
  std::unique_ptr<ModelProto> model_;
  RawRanges ranges_;
};

/// Whether there is a file at `path` that has an IR version and then a graph, whole or not.
bool begins_like_model(const std::string& path);
bool bytes_begin_like_model(std::string_view bytes);

}  // namespace tenon::onnx
