// The models of the zoo. Each makes its layers as it traces them, in PyTorch's order.
#pragma once

#include "nn/scope.hpp"
#include "task.hpp"

namespace tenon::zoo {

Graph mlp(const nn::Scope& root, const Request& request);
Graph cnn(const nn::Scope& root, const Request& request);
Graph resnet18(const nn::Scope& root, const Request& request);
Graph resnet50(const nn::Scope& root, const Request& request);
Graph gpt(const nn::Scope& root, const Request& request);

}  // namespace tenon::zoo
