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
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;
  ~ModelFile();

  const std::string& path() const { return path_; }
  const ModelProto& model() const { return *model_; }
  /// Where a tensor's raw_data lies, if it was left in the file for its size; or else null.
  const ByteRange* raw_range(const TensorProto& tensor) const;

 private:
  std::string path_;
  std::unique_ptr<ModelProto> model_;
  RawRanges ranges_;
};

/// Whether there is a file at `path` that has an IR version and then a graph, whole or not.
bool begins_like_model(const std::string& path);

}  // namespace tenon::onnx
