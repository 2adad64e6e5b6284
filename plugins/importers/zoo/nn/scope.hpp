// Naming a layer, and making its weights.
#pragma once

#include <cmath>
#include <memory>
#include <random>
#include <tenon/builder.hpp>

namespace tenon::nn {

/// How a weight starts.
struct Distribution {
  enum class Kind : uint8_t { constant, uniform, normal };

  Kind kind;
  double scale;

  static Distribution constant(double value) { return {Kind::constant, value}; }
  /// Between -bound and bound.
  static Distribution uniform(double bound) { return {Kind::uniform, bound}; }
  static Distribution normal(double deviation) { return {Kind::normal, deviation}; }
  /// PyTorch's default, for the weights and the bias of a layer that sums `fan_in` inputs.
  static Distribution by_fan_in(int64_t fan_in) {
    return uniform(1 / std::sqrt(static_cast<double>(fan_in)));
  }
};

/// A place in a model, such as "layer1.0.conv1". All of a model's scopes draw from one generator,
/// so its weights follow from the seed and the order in which they are made, on any machine.
class Scope {
 public:
  Scope(RuntimeRef runtime, uint64_t seed)
      : runtime_(runtime), generator_(std::make_shared<std::mt19937_64>(seed)) {}

  RuntimeRef runtime() const { return runtime_; }

  /// The scope of a part.
  Scope operator/(std::string_view name) const;

  /// A float32 variable, named as a part is.
  Tensor weight(std::string_view name, const Shape& shape, Distribution start) const;

  /// The ops that are issued while the result lasts are named after this scope.
  [[nodiscard]] ModeScope enter() const { return labelled(runtime_, path_.c_str()); }

 private:
  RuntimeRef runtime_;
  std::shared_ptr<std::mt19937_64> generator_;
  std::string path_;
};

}  // namespace tenon::nn
