// The windows of convolutions and pools, from a node's attributes.
#pragma once

#include "lowerings.hpp"

namespace tenon::onnx {

/// Those after the batch and the channels.
Shape spatial_extents(const Tensor& x);
/// An attribute of `count` items. None may be less than `least`, which is also their default.
Shape list_attribute(const Call& call, const char* name, size_t count, int64_t least);
std::string auto_pad(const Call& call);
/// That of the weights, which kernel_shape may repeat.
Shape kernel_of(const Call& call, const Tensor& weights);

/// The window over `axes` axes as the attributes spell it out, before auto_pad and ceil_mode have
/// their say.
Window written_window(const Call& call, size_t axes, const Shape& kernel);
/// An odd element goes after the others for SAME_UPPER, and else before them.
void share_padding(const Call& call, Window& window, size_t axis, int64_t total);
/// The window over these spatial extents, with auto_pad applied.
Window padded_window(const Call& call, const Shape& input, const Shape& kernel);

/// How many places the window has along each axis.
Shape window_places(const Window& window, const Shape& input);
/// int64 [the window's elements, its places]: where each lies along one axis of the input.
Tensor window_coordinates(RuntimeRef runtime, const Window& window, const Shape& places,
                          int64_t axis);

}  // namespace tenon::onnx
