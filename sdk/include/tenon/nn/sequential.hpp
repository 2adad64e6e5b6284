// Modules and functions, one after another.
//
//   nn::Sequential model;
//   model.append<nn::Linear>(784, 128).append(relu).append<nn::Linear>(128, 10);
#pragma once

#include <functional>
#include <tenon/nn/module.hpp>

namespace tenon::nn {

/// Its parts are named by their places, from "0".
class Sequential : public Module {
 public:
  using Module::Module;

  template <std::derived_from<Module> Part, class... Arguments>
  Sequential& append(Arguments&&... arguments) {
    stages_.push_back(
        &add_module<Part>(cat(stages_.size()), std::forward<Arguments>(arguments)...));
    return *this;
  }
  Sequential& append(std::function<Tensor(const Tensor&)> function) {
    return append<Function>(std::move(function));
  }

  size_t size() const { return stages_.size(); }
  Module& operator[](size_t place) const {
    require(place < size(), "there are ", size(), " stages, and so no stage ", place);
    return *stages_[place];
  }

  Tensor forward(const Tensor& x) override {
    Tensor y = x;
    for (Module* stage : stages_) y = (*stage)(y);
    return y;
  }

 private:
  struct Function : Module {
    explicit Function(std::function<Tensor(const Tensor&)> given) : function(std::move(given)) {}
    Tensor forward(const Tensor& x) override { return function(x); }
    std::function<Tensor(const Tensor&)> function;
  };

  std::vector<Module*> stages_;
};

}  // namespace tenon::nn
