// Random numbers. A node's seed is not used.
#include "common/lowering/noise.hpp"
#include "common/onnx/element_types.hpp"
#include "lowerings.hpp"

namespace tenon::onnx {
namespace {

Shape shape_asked(const Call& call) {
  return call.has(0) ? call[0].shape() : call.attr<Shape>("shape");
}

Tensor in_type_asked(const Call& call, const Tensor& x) {
  const DType usual = call.has(0) ? call[0].dtype() : DType::float32;
  return cast(x, dtype_from(call.attr<int64_t>("dtype", code_of(usual))));
}

Tensor uniform(const Call& call) {
  const double low = call.attr("low", 0.0);
  return in_type_asked(
      call,
      uniform_noise(call.runtime(), shape_asked(call)) * (call.attr("high", 1.0) - low) + low);
}

Tensor normal(const Call& call) {
  const Tensor standard = normal_noise(call.runtime(), shape_asked(call));
  return in_type_asked(call, standard * call.attr("scale", 1.0) + call.attr("mean", 0.0));
}

Tensor bernoulli(const Call& call) {
  return in_type_asked(
      call, less(uniform_noise(call.runtime(), call[0].shape()), cast(call[0], DType::float32)));
}

}  // namespace

void add_random(const Registrar& registrar) {
  declare_exact(registrar, {"RandomUniform", 0, {"dtype", "high", "low", "seed", "shape"}},
                uniform);
  declare_exact(registrar, {"RandomUniformLike", 1, {"dtype", "high", "low", "seed"}}, uniform);
  declare_exact(registrar, {"RandomNormal", 0, {"dtype", "mean", "scale", "seed", "shape"}},
                normal);
  declare_exact(registrar, {"RandomNormalLike", 1, {"dtype", "mean", "scale", "seed"}}, normal);
  declare_exact(registrar, {"Bernoulli", 1, {"dtype", "seed"}, 15}, bernoulli);
}

}  // namespace tenon::onnx
