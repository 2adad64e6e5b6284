#include "channels_last.hpp"

#include "lowerings.hpp"

namespace tenon::tensorflow {
namespace {

Shape to_last(int64_t rank) { return joined(joined({0}, axis_range(2, rank)), {1}); }

}  // namespace

bool was_channels_first(const Tensor& x) {
  const Call origin = origin_of(x);
  return x.rank() >= 3 && origin.is("permute") && origin.attr<Shape>("axes") == to_last(x.rank());
}

Tensor channels_first(const Tensor& x) {
  if (x.rank() < 3) return x;
  if (was_channels_first(x)) return origin_of(x)[0];
  return permute(x, joined({0, x.rank() - 1}, axis_range(1, x.rank() - 1)));
}

Tensor channels_last(const Tensor& x) { return x.rank() < 3 ? x : permute(x, to_last(x.rank())); }

int64_t channels_first_axis(int64_t axis, int64_t rank) {
  return to_last(rank)[normalize_axis(axis, rank)];
}

int64_t Unpermuted::axis(int64_t given) const {
  const int64_t rank = tensor_.rank();
  return is_moved_ ? channels_first_axis(given, rank) : normalize_axis(given, rank);
}

Shape Unpermuted::axes(Shape given) const {
  for (int64_t& item : given) item = axis(item);
  return given;
}

Tensor in_either_layout(const Tensors& operands,
                        const std::function<Tensor(const Tensors&)>& rule) {
  int64_t rank = 0;
  for (const Tensor& x : operands) rank = std::max(rank, x.rank());
  if (std::ranges::none_of(
          operands, [&](const Tensor& x) { return x.rank() == rank && was_channels_first(x); }))
    return rule(operands);
  Tensors moved;
  for (const Tensor& x : operands) {
    if (x.rank() == 0) {
      moved.push_back(x);
    } else if (x.rank() == 1) {
      moved.push_back(with_trailing_axes(x, rank - 1));
    } else {
      moved.push_back(channels_first(with_shape(x, joined(Shape(rank - x.rank(), 1), x.shape()))));
    }
  }
  return channels_last(rule(moved));
}

bool has_channels_first(const Call& call) {
  const std::string format = choice(
      call, "data_format", {"NHWC", "NCHW", "NDHWC", "NCDHW", "CHANNELS_LAST", "CHANNELS_FIRST"});
  return format.starts_with("NC") || format.ends_with("FIRST");
}

}  // namespace tenon::tensorflow
