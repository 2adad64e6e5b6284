// The embedding layer.
#pragma once

#include <tenon/ops.hpp>

#include "scope.hpp"

namespace tenon::nn {

/// A table with a row for each of `count` ids.
class Embedding {
 public:
  Embedding(const Scope& scope, int64_t count, int64_t width,
            Distribution start = Distribution::normal(1))
      : scope_(scope), weight_(scope.weight("weight", {count, width}, start)) {}

  const Tensor& weight() const { return weight_; }

  Tensor operator()(const Tensor& ids) const {
    const ModeScope named = scope_.enter();
    return gather(weight_, ids);
  }

 private:
  Scope scope_;
  Tensor weight_;
};

}  // namespace tenon::nn
