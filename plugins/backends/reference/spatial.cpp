// Convolution and pooling. A plane is one channel of one sample; a place is where the window
// stands, and a tap one of its elements. All three are numbered in row-major order.
#include <tenon/ops/spatial.hpp>

#include "primitive.hpp"

namespace tenon::reference {
namespace {

constexpr int64_t padding = -1;

/// How the window passes over x to give y.
class Sweep {
 public:
  Sweep(const Operands& operands, const Array& x, const Array& y)
      : plane_size(x.size(2, x.rank())),
        places(y.size(2, y.rank())),
        window_(Window::from(operands.attrs)),
        x_extents_(ShapeView(x.shape).subspan(2)),
        y_extents_(ShapeView(y.shape).subspan(2)) {
    taps = element_count(window_.kernel);
  }

  /// The offset within a plane of x that a tap falls on, or `padding`.
  int64_t source(int64_t place, int64_t tap) const {
    int64_t offset = 0;
    int64_t stride = 1;
    for (size_t axis = x_extents_.size(); axis-- > 0;) {
      const int64_t coordinate = place % y_extents_[axis] * window_.strides[axis] +
                                 tap % window_.kernel[axis] * window_.dilations[axis] -
                                 window_.pads_before[axis];
      if (coordinate < 0 || coordinate >= x_extents_[axis]) return padding;
      offset += coordinate * stride;
      stride *= x_extents_[axis];
      place /= y_extents_[axis];
      tap /= window_.kernel[axis];
    }
    return offset;
  }

  /// Calls visit(tap, offset in x) for the taps that gave element `y_offset` of a pooled y.
  template <class Visit>
  void for_each_tap(int64_t y_offset, Visit visit) const {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t offset = source(y_offset % places, tap);
      if (offset != padding) visit(tap, y_offset / places * plane_size + offset);
    }
  }

  int64_t plane_size;
  int64_t places;
  int64_t taps = 0;

 private:
  Window window_;
  ShapeView x_extents_;
  ShapeView y_extents_;
};

/// A convolution is the sum of y[i] += x[j] weights[k] over these offsets, and each of its
/// gradients is a sum over the same ones.
struct Term {
  int64_t x;
  int64_t weights;
  int64_t y;
};

template <class Visit>
void for_each_term(const Operands& operands, const Array& x, const Array& weights, const Array& y,
                   Visit visit) {
  const Sweep sweep(operands, x, y);
  const int64_t outputs = y.shape[1];
  const int64_t group_inputs = weights.shape[1];
  const int64_t group_outputs = outputs / operands.attrs.at<int64_t>("groups");
  for (int64_t y_offset = 0, size = y.size(); y_offset < size; ++y_offset) {
    const int64_t sample = y_offset / sweep.places / outputs;
    const int64_t output = y_offset / sweep.places % outputs;
    const int64_t first_plane = sample * x.shape[1] + output / group_outputs * group_inputs;
    for (int64_t tap = 0; tap < sweep.taps; ++tap) {
      const int64_t source = sweep.source(y_offset % sweep.places, tap);
      if (source == padding) continue;
      for (int64_t input = 0; input < group_inputs; ++input) {
        visit(Term{.x = (first_plane + input) * sweep.plane_size + source,
                   .weights = (output * group_inputs + input) * sweep.taps + tap,
                   .y = y_offset});
      }
    }
  }
}

void conv(const Operands& operands) {
  const Array& x = operands.inputs[0];
  const Array& weights = operands.inputs[1];
  const Array& y = operands.outputs[0];
  visit_wide(y.dtype, [&]<class Wide>(Wide) {
    Sums<Wide> sums(operands);
    for_each_term(operands, x, weights, y, [&](const Term& term) {
      sums.add(term.y, scalar::mul(x.get<Wide>(term.x), weights.get<Wide>(term.weights)));
    });
    if (operands.inputs.size() > 2 && operands.inputs[2].data) {
      const int64_t places = y.size(2, y.rank());
      for (int64_t offset = 0, size = y.size(); offset < size; ++offset)
        sums.add(offset, operands.inputs[2].get<Wide>(offset / places % y.shape[1]));
    }
    sums.store();
  });
}

void conv_backward_data(const Operands& operands) {
  const Array& dy = operands.inputs[0];
  const Array& weights = operands.inputs[1];
  visit_wide(dy.dtype, [&]<class Wide>(Wide) {
    Sums<Wide> dx(operands);
    for_each_term(operands, operands.outputs[0], weights, dy, [&](const Term& term) {
      dx.add(term.x, scalar::mul(dy.get<Wide>(term.y), weights.get<Wide>(term.weights)));
    });
    dx.store();
  });
}

void conv_backward_weights(const Operands& operands) {
  const Array& dy = operands.inputs[0];
  const Array& x = operands.inputs[1];
  visit_wide(dy.dtype, [&]<class Wide>(Wide) {
    Sums<Wide> dw(operands);
    for_each_term(operands, x, operands.outputs[0], dy, [&](const Term& term) {
      dw.add(term.weights, scalar::mul(dy.get<Wide>(term.y), x.get<Wide>(term.x)));
    });
    dw.store();
  });
}

void max_pool(const Operands& operands) {
  const Array& x = operands.inputs[0];
  const Array& y = operands.outputs[0];
  const Array& positions = operands.outputs[1];
  const Sweep sweep(operands, x, y);
  visit_wide(x.dtype, [&]<class Wide>(Wide) {
    for (int64_t offset = 0, size = y.size(); offset < size; ++offset) {
      y.set_least(offset);
      positions.set<int64_t>(offset, 0);
      bool found = false;
      sweep.for_each_tap(offset, [&](int64_t tap, int64_t source) {
        if (found && !scalar::beats(x.get<Wide>(source), y.get<Wide>(offset))) return;
        found = true;
        y.copy(offset, x, source);
        positions.set(offset, tap);
      });
    }
  });
}

void max_pool_backward(const Operands& operands) {
  const Array& dy = operands.inputs[0];
  const Sweep sweep(operands, operands.outputs[0], dy);
  Sums<double> dx(operands);
  for (int64_t offset = 0, size = dy.size(); offset < size; ++offset) {
    const auto position = operands.inputs[1].get<int64_t>(offset);
    require(position >= 0 && position < sweep.taps, "position ", position,
            " is out of range for a window of ", sweep.taps, " elements");
    sweep.for_each_tap(offset, [&](int64_t tap, int64_t source) {
      if (tap == position) dx.add(source, dy.get<double>(offset));
    });
  }
  dx.store();
}

/// Calls visit(offset in x, offset in y, divisor) for each term of an average.
template <class Visit>
void for_each_share(const Operands& operands, const Array& x, const Array& y, Visit visit) {
  const Sweep sweep(operands, x, y);
  const bool count_padding = operands.attrs.at<bool>("count_padding");
  for (int64_t offset = 0, size = y.size(); offset < size; ++offset) {
    int64_t inside = 0;
    sweep.for_each_tap(offset, [&](int64_t /*tap*/, int64_t /*source*/) { ++inside; });
    const auto divisor = static_cast<double>(count_padding ? sweep.taps : inside);
    sweep.for_each_tap(offset,
                       [&](int64_t /*tap*/, int64_t source) { visit(source, offset, divisor); });
  }
}

void avg_pool(const Operands& operands) {
  const Array& x = operands.inputs[0];
  Sums<double> y(operands);
  for_each_share(operands, x, operands.outputs[0], [&](int64_t from, int64_t to, double divisor) {
    y.add(to, x.get<double>(from) / divisor);
  });
  y.store();
}

void avg_pool_backward(const Operands& operands) {
  const Array& dy = operands.inputs[0];
  Sums<double> dx(operands);
  for_each_share(operands, operands.outputs[0], dy, [&](int64_t to, int64_t from, double divisor) {
    dx.add(to, dy.get<double>(from) / divisor);
  });
  dx.store();
}

std::vector<std::string_view> window_and(std::vector<std::string_view> attributes) {
  attributes.insert(attributes.end(),
                    {"kernel", "strides", "dilations", "pads_before", "pads_after"});
  return attributes;
}

}  // namespace

void add_spatial(Primitives& primitives) {
  primitives.insert({
      {"conv", {conv, window_and({"groups"}), true}},
      {"conv_backward_data", {conv_backward_data, window_and({"groups", "shape"}), true}},
      {"conv_backward_weights", {conv_backward_weights, window_and({"groups"}), true}},
      {"max_pool", {max_pool, window_and({})}},
      {"max_pool_backward", {max_pool_backward, window_and({"shape"}), true}},
      {"avg_pool", {avg_pool, window_and({"count_padding"}), true}},
      {"avg_pool_backward", {avg_pool_backward, window_and({"count_padding", "shape"}), true}},
  });
}

}  // namespace tenon::reference
