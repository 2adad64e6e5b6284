// An ONNX model in the making: all of it but the elements of its initializers.
#pragma once

#include <memory>
#include <tenon/graph.hpp>
#include <unordered_set>

namespace tenon::onnx {

class ModelProto;
class NodeProto;
class TensorProto;

struct Initializer {
  std::string name;
  Tensor tensor;  ///< data or a variable
};

/// Hands out each name once.
class UniqueNames {
 public:
  void reserve(const std::string& name) { taken_.insert(name); }
  /// `wish`, with a number after it if it is taken.
  std::string take(const std::string& wish);

 private:
  std::unordered_set<std::string> taken_;
  uint64_t number_ = 0;
};

using Names = std::vector<std::string>;

class ModelDraft {
 public:
  ModelDraft();
  ModelDraft(ModelDraft&&) noexcept;
  ~ModelDraft();

  /// Without its initializers.
  ModelProto& model() const { return *model_; }
  const std::vector<Initializer>& initializers() const { return initializers_; }
  UniqueNames& value_names() { return value_names_; }

  void add_initializer(const std::string& name, const Tensor& tensor);
  /// Of the default domain. Runtimes refuse two nodes of one name, so the second gets a number.
  NodeProto& add_node(const std::string& op, const std::string& name, const Names& inputs,
                      const Names& outputs, const Dict& attrs = {});

 private:
  std::unique_ptr<ModelProto> model_;
  std::vector<Initializer> initializers_;
  UniqueNames value_names_;
  UniqueNames node_names_;
};

/// Sets the type and the shape.
void describe_tensor(const Tensor& tensor, TensorProto& proto);

}  // namespace tenon::onnx
