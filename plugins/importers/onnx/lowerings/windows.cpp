#include "windows.hpp"

namespace tenon::onnx {

Shape spatial_extents(const Tensor& x) {
  require(x.rank() >= 3, "it takes [batch, channels, ...] with a spatial axis, not ", x.extents());
  return extents(x, 2, x.rank());
}

Shape list_attribute(const Call& call, const char* name, size_t count, int64_t least) {
  Shape items = call.attr(name, Shape{});
  if (items.empty()) items.assign(count, least);
  require(items.size() == count, name, " needs ", count, " items, but is ", items);
  require(std::ranges::min(items) >= least, name, " must be at least ", least, ", but is ", items);
  return items;
}

std::string auto_pad(const Call& call) {
  return choice(call, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Window written_window(const Call& call, size_t axes, const Shape& kernel) {
  require(axes > 0 && kernel.size() == axes && std::ranges::min(kernel) > 0, "the kernel ", kernel,
          " does not fit ", axes, " spatial axes");
  const Shape pads =
      auto_pad(call) == "NOTSET" ? list_attribute(call, "pads", 2 * axes, 0) : Shape(2 * axes, 0);
  const auto middle = pads.begin() + std::ssize(kernel);
  return {kernel, list_attribute(call, "strides", axes, 1),
          list_attribute(call, "dilations", axes, 1), Shape(pads.begin(), middle),
          Shape(middle, pads.end())};
}

void share_padding(const Call& call, Window& window, size_t axis, int64_t total) {
  total = std::max<int64_t>(total, 0);
  window.pads_before[axis] = auto_pad(call) == "SAME_UPPER" ? total / 2 : total - total / 2;
  window.pads_after[axis] = total - window.pads_before[axis];
}

Window padded_window(const Call& call, const Shape& input, const Shape& kernel) {
  Window window = written_window(call, input.size(), kernel);
  if (!auto_pad(call).starts_with("SAME")) return window;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t places = ceil_div(input[axis], window.strides[axis]);
    share_padding(call, window, axis, reach(window, axis, places) - input[axis]);
  }
  return window;
}

Shape kernel_of(const Call& call, const Tensor& weights) {
  Shape kernel = spatial_extents(weights);
  const Shape declared = call.attr("kernel_shape", kernel);
  require(declared == kernel, "kernel_shape is ", declared, ", but the weights are ",
          weights.extents());
  return kernel;
}

Shape window_places(const Window& window, const Shape& input) {
  Shape places;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t padded =
        checked_add(input[axis], checked_add(window.pads_before[axis], window.pads_after[axis]));
    require(padded >= reach(window, axis, 1), "the kernel ", window.kernel, " does not fit in ",
            input);
    places.push_back((padded - reach(window, axis, 1)) / window.strides[axis] + 1);
  }
  return places;
}

Tensor window_coordinates(RuntimeRef runtime, const Window& window, const Shape& places,
                          int64_t axis) {
  const auto along_axis = [&](const Shape& shape, int64_t step) {
    const Tensor line = multiples(runtime, shape[axis], step);
    return reshape(expand(with_trailing_axes(line, std::ssize(shape) - axis), shape),
                   {element_count(shape)});
  };
  const Tensor corners = along_axis(places, window.strides[axis]);
  return with_axis(along_axis(window.kernel, window.dilations[axis]), 1) +
         (corners - scalar_like(corners, window.pads_before[axis]));
}

}  // namespace tenon::onnx
