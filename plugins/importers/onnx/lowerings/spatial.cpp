// Convolution and pooling.
#include "../disputes.hpp"
#include "lowerings.hpp"
#include "windows.hpp"

namespace tenon::onnx {
namespace {

/// The further padding at the end that ceil_mode stands for. It adds no window that would start
/// past the input.
Shape ceil_padding(const Call& call, const Window& window) {
  const Shape input = spatial_extents(call[0]);
  Shape extra(input.size(), 0);
  if (!call.attr("ceil_mode", false) || auto_pad(call) != "NOTSET") return extra;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t end = checked_add(input[axis], window.pads_before[axis]);
    const int64_t padded = checked_add(end, window.pads_after[axis]);
    const int64_t places =
        std::min(ceil_div(padded - reach(window, axis, 1), window.strides[axis]) + 1,
                 ceil_div(end, window.strides[axis]));
    extra[axis] = std::max<int64_t>(reach(window, axis, places) - padded, 0);
  }
  return extra;
}

Window pool_window(const Call& call) {
  Window window = padded_window(call, spatial_extents(call[0]), call.attr<Shape>("kernel_shape"));
  std::ranges::transform(window.pads_after, ceil_padding(call, window), window.pads_after.begin(),
                         checked_add);
  return window;
}

Tensor pad_spatially(const Tensor& x, Shape before, Shape after) {
  before.insert(before.begin(), 2, 0);
  after.insert(after.begin(), 2, 0);
  const Shape none(x.rank(), 0);
  return before == none && after == none ? x : pad(x, before, after, none);
}

/// The padding crops the full result, and output_padding takes some of that back. What is asked
/// for beyond the full result is zero.
Tensor transposed_convolution(const Call& call) {
  const Tensor& x = call[0];
  const Shape input = spatial_extents(x);
  const auto groups = call.attr<int64_t>("group", 1);
  Window window = written_window(call, input.size(), kernel_of(call, call[1]));
  const Shape output_padding = list_attribute(call, "output_padding", input.size(), 0);
  Shape wanted = call.attr("output_shape", Shape{});
  if (wanted.size() == input.size() + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  require(wanted.empty() || (wanted.size() == input.size() && std::ranges::min(wanted) > 0),
          "output_shape ", wanted, " does not fit the input ", x.extents());

  Shape shape{x.dim(0), checked_mul(call[1].dim(1), groups)};
  Shape beyond, skipped, sizes;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t full = reach(window, axis, input[axis]);
    int64_t crop = window.pads_after[axis] - output_padding[axis];
    if (!wanted.empty() || auto_pad(call).starts_with("SAME")) {
      const int64_t extent =
          wanted.empty() ? checked_mul(input[axis], window.strides[axis]) : wanted[axis];
      share_padding(call, window, axis, checked_add(full, output_padding[axis]) - extent);
      crop = full - window.pads_before[axis] - extent;
    }
    sizes.push_back(checked_add(full - window.pads_before[axis], -crop));
    require(sizes.back() > 0, "its padding leaves nothing of an extent of ", full);
    // The standard op keeps at least one element, though all that is asked for may lie beyond it.
    skipped.push_back(std::max<int64_t>(window.pads_before[axis] - (full - 1), 0));
    window.pads_before[axis] -= skipped.back();
    window.pads_after[axis] = std::max<int64_t>(crop, 0);
    beyond.push_back(std::max<int64_t>(-crop, 0));
    shape.push_back(full - checked_add(window.pads_before[axis], window.pads_after[axis]));
  }
  const Shape none(input.size(), 0);
  Tensor y = pad_spatially(conv_backward_data(x, call[1], shape, window, groups), none, beyond);
  if (skipped != none)
    y = slice(y, axis_range(2, x.rank()), skipped, sizes, Shape(input.size(), 1));
  return call.has(2) ? y + with_trailing_axes(call[2], x.rank() - 1) : y;
}

/// From positions in their windows to places in the flattened input.
Tensor flat_indices(const Call& call, const Window& window, const Tensor& positions) {
  const RuntimeRef runtime = call.runtime();
  const Shape input = spatial_extents(call[0]);
  const int64_t axes = std::ssize(input);
  Shape strides = row_major_strides(input);
  if (call.attr("storage_order", false)) {
    std::exclusive_scan(input.begin(), input.end(), strides.begin(), int64_t{1}, checked_mul);
  }

  const Shape planes = extents(call[0], 0, 2);
  Tensor corners = with_trailing_axes(
      reshape(multiples(runtime, element_count(planes), element_count(input)), planes), axes + 2);
  Tensor offsets = scalar_like(corners, 0);
  for (int64_t axis = 0; axis < axes; ++axis) {
    const auto along_axis = [&](int64_t count, int64_t step) {
      return with_trailing_axes(multiples(runtime, count, checked_mul(step, strides[axis])),
                                axes - axis);
    };
    corners = corners + along_axis(positions.dim(axis + 2), window.strides[axis]);
    offsets = offsets + along_axis(window.kernel[axis], window.dilations[axis]) -
              scalar_like(offsets, checked_mul(window.pads_before[axis], strides[axis]));
  }
  return corners + gather(reshape(offsets, {-1}), cast(positions, DType::int64));
}

Results maximum_pool(const Call& call) {
  const Window window = pool_window(call);
  const Tensors pooled = max_pool_with_positions(call[0], window);
  if (call.output_count() < 2) return pooled[0];
  return {pooled[0], flat_indices(call, window, pooled[1])};
}

Tensor average_pool(const Call& call) {
  if (!call.attr("count_include_pad", false)) return avg_pool(call[0], pool_window(call), false);
  Window window = padded_window(call, spatial_extents(call[0]), call.attr<Shape>("kernel_shape"));
  const Shape extra = ceil_padding(call, window);
  const Shape none(extra.size(), 0);
  if (extra == none) return avg_pool(call[0], window, true);
  // The written padding counts and that of ceil_mode does not, so the first becomes part of x.
  const Tensor x = pad_spatially(call[0], std::exchange(window.pads_before, none),
                                 std::exchange(window.pads_after, extra));
  return avg_pool(x, window, false);
}

/// The p-norm, given a way to add up.
template <class Sum>
Tensor p_norm(const Call& call, Sum add_up) {
  const Tensor& x = call[0];
  const double p = call.attr("p", 2.0);
  return norm_root(add_up(pow(abs(x), scalar_like(x, p))), p);
}

Tensor lp_pool(const Call& call) {
  const Window window = pool_window(call);
  return p_norm(call, [&](const Tensor& powers) {
    return avg_pool(powers, window, true) * static_cast<double>(element_count(window.kernel));
  });
}

/// Puts each maximum back at its place in the flattened input, among zeros.
Tensor maximum_unpool(const Call& call) {
  const Tensor& x = call[0];
  const Shape places = spatial_extents(x);
  const Window window = written_window(call, places.size(), call.attr<Shape>("kernel_shape"));
  Shape shape = extents(x, 0, 2);
  for (size_t axis = 0; axis < places.size(); ++axis) {
    shape.push_back(reach(window, axis, places[axis]) -
                    checked_add(window.pads_before[axis], window.pads_after[axis]));
  }
  // By the specification the indices count in output_shape, and by the test suite in this shape.
  if (call.has(2) && integers(call, 2) != shape) {
    expect_specification(call, "an output_shape other than the one that the window implies");
    shape = integers(call, 2);
  }
  const Tensor zeros = full(call.runtime(), x.dtype(), {element_count(shape)}, 0);
  return reshape(
      scatter_elements(zeros, reshape(call[1], {x.size()}), reshape(x, {x.size()}), 0, false),
      shape);
}

/// Adds each element of each window to its place in the padded image, which is then cropped.
Tensor columns_to_image(const Call& call) {
  const Tensor& x = call[0];
  const Shape image = integers(call, 1);
  const Window window = written_window(call, image.size(), integers(call, 2));
  const Shape places = window_places(window, image);
  const int64_t block = element_count(window.kernel);
  require(x.rank() == 3 && x.dim(1) % block == 0 && x.dim(2) == element_count(places),
          "the columns ", x.extents(), " do not fit blocks of ", window.kernel, " at ", places,
          " places");
  Shape padded;
  Tensor targets = Tensor::filled(call.runtime(), DType::int64, {}, 0);
  for (int64_t axis = 0; axis < std::ssize(image); ++axis) {
    padded.push_back(image[axis] + window.pads_before[axis] + window.pads_after[axis]);
    targets = targets * scalar_like(targets, padded.back()) +
              window_coordinates(call.runtime(), window, places, axis) +
              scalar_like(targets, window.pads_before[axis]);
  }
  const Tensor sums = gather_backward(reshape(x, {x.dim(1) / block, block, x.dim(2)}, 1), targets,
                                      2, element_count(padded));
  return slice(reshape(sums, padded, 2), axis_range(2, 2 + std::ssize(image)), window.pads_before,
               image, Shape(image.size(), 1));
}

Shape spatial_axes(const Tensor& x) { return axis_range(2, x.rank()); }

}  // namespace

Tensor convolution(const Call& call, const Tensor& x, const Tensor& weights, const Tensor& bias) {
  return conv(x, weights, bias, padded_window(call, spatial_extents(x), kernel_of(call, weights)),
              call.attr<int64_t>("group", 1));
}

void add_spatial(const Registrar& registrar) {
  declare(registrar,
          {"Conv", 3, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}},
          [](const Call& call) { return convolution(call, call[0], call[1], call.optional(2)); });
  declare(registrar,
          {"ConvTranspose",
           3,
           {"auto_pad", "dilations", "group", "kernel_shape", "output_padding", "output_shape",
            "pads", "strides"}},
          transposed_convolution);
  declare(
      registrar,
      {"MaxPool",
       1,
       {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "storage_order", "strides"}},
      maximum_pool);
  declare(registrar,
          {"AveragePool",
           1,
           {"auto_pad", "ceil_mode", "count_include_pad", "dilations", "kernel_shape", "pads",
            "strides"}},
          average_pool);
  declare(
      registrar,
      {"LpPool", 1, {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "p", "pads", "strides"}},
      lp_pool);
  declare(registrar, {"MaxUnpool", 3, {"kernel_shape", "pads", "strides"}, 9}, maximum_unpool);
  declare(registrar, {"Col2Im", 3, {"dilations", "pads", "strides"}, 18}, columns_to_image);

  declare_unary(registrar, "GlobalAveragePool",
                [](const Tensor& x) { return mean(x, spatial_axes(x), true); });
  declare_unary(registrar, "GlobalMaxPool",
                [](const Tensor& x) { return amax(x, spatial_axes(x), true); });
  declare(registrar, {"GlobalLpPool", 1, {"p"}}, [](const Call& call) {
    return p_norm(call,
                  [](const Tensor& powers) { return sum(powers, spatial_axes(powers), true); });
  });
}

}  // namespace tenon::onnx
