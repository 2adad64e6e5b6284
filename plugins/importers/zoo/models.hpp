// The models of the zoo. Each makes its layers in PyTorch's order.
#pragma once

#include "task.hpp"

namespace tenon::zoo {

Graph mlp(uint64_t seed, const Request& request);
Graph cnn(uint64_t seed, const Request& request);
Graph resnet18(uint64_t seed, const Request& request);
Graph resnet50(uint64_t seed, const Request& request);
Graph gpt(uint64_t seed, const Request& request);

}  // namespace tenon::zoo
