// Convolution and pooling over [batch, channels, ...], with one or more spatial axes.
#pragma once

#include <tenon/builder.hpp>

namespace tenon {

/// How a window moves. Each list has an item for each spatial axis, and is an attribute of its
/// name. An axis of extent n has (n + before + after - dilation (kernel - 1) - 1) / stride + 1
/// places.
struct Window {
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads_before;
  Shape pads_after;

  /// Alike along each of `axes` axes.
  static Window uniform(size_t axes, int64_t kernel, int64_t stride = 1, int64_t pad = 0) {
    return {Shape(axes, kernel), Shape(axes, stride), Shape(axes, 1), Shape(axes, pad),
            Shape(axes, pad)};
  }
  static Window from(const Dict& attrs) {
    return {attrs.at<Shape>("kernel"), attrs.at<Shape>("strides"), attrs.at<Shape>("dilations"),
            attrs.at<Shape>("pads_before"), attrs.at<Shape>("pads_after")};
  }
  Dict attrs() const {
    return Dict::of("kernel", kernel, "strides", strides, "dilations", dilations, "pads_before",
                    pads_before, "pads_after", pads_after);
  }
};

/// Primitive. Weights are [out, in / groups, kernel...]; the bias, [out], may be left out.
inline Tensor conv(const Tensor& x, const Tensor& weights, const Tensor& bias, const Window& window,
                   int64_t groups = 1) {
  return issue("conv", {x, weights, bias}, window.attrs().set("groups", groups));
}
/// Primitive. The gradient of x, which has `shape`; also the transposed convolution.
inline Tensor conv_backward_data(const Tensor& dy, const Tensor& weights, const Shape& shape,
                                 const Window& window, int64_t groups) {
  return issue("conv_backward_data", {dy, weights},
               window.attrs().set("groups", groups, "shape", shape));
}
/// Primitive.
inline Tensor conv_backward_weights(const Tensor& dy, const Tensor& x, const Window& window,
                                    int64_t groups) {
  return issue("conv_backward_weights", {dy, x}, window.attrs().set("groups", groups));
}

/// Primitive. Gives y, and each maximum's row-major position in its window: that of the first NaN,
/// or else of the first largest. Positions are uint8 for a window of up to 256 elements, and else
/// int32. Padding never wins; a window of nothing else gives amax of nothing, and position 0.
inline Tensors max_pool_with_positions(const Tensor& x, const Window& window) {
  return issue("max_pool", {x}, window.attrs(), 2);
}
inline Tensor max_pool(const Tensor& x, const Window& window) {
  return max_pool_with_positions(x, window)[0];
}
/// Primitive. The gradient of x, which has `shape`.
inline Tensor max_pool_backward(const Tensor& dy, const Tensor& positions, const Shape& shape,
                                const Window& window) {
  return issue("max_pool_backward", {dy, positions}, window.attrs().set("shape", shape));
}

/// Primitive. Divides by the window's size with `count_padding`, and else by the number of its
/// elements that lie inside x; a window of nothing but padding gives 0.
inline Tensor avg_pool(const Tensor& x, const Window& window, bool count_padding) {
  return issue("avg_pool", {x}, window.attrs().set("count_padding", count_padding));
}
/// Primitive. The gradient of x, which has `shape`.
inline Tensor avg_pool_backward(const Tensor& dy, const Shape& shape, const Window& window,
                                bool count_padding) {
  return issue("avg_pool_backward", {dy},
               window.attrs().set("count_padding", count_padding, "shape", shape));
}

}  // namespace tenon
