// Contrast, hue and saturation. The last axis holds red, green and blue, and a hue is in turns.
#include "lowerings.hpp"

namespace tenon::tensorflow {
namespace {

Tensors channels_of(const Tensor& x) {
  require(x.dim(-1) == 3, "it takes 3 channels along the last axis, not ", x.extents());
  return split_into(x, -1, {1, 1, 1});
}

/// 0 unless the divisor is positive.
Tensor ratio(const Tensor& x, const Tensor& divisor) {
  const Tensor counts = is_positive(divisor);
  return where(counts, x / where(counts, divisor, scalar_like(x, 1)), scalar_like(x, 0));
}

struct Hsv {
  Tensor hue;
  Tensor chroma;  ///< the saturation times the value
  Tensor value;

  static Hsv of(const Tensor& rgb) {
    const Tensors c = channels_of(rgb);
    const Tensor value = amax(rgb, {-1}, true);
    const Tensor chroma = value - amin(rgb, {-1}, true);
    const Tensor sixths = where(
        equal(c[0], value), ratio(c[1] - c[2], chroma),
        where(equal(c[1], value), ratio(c[2] - c[0], chroma) + 2, ratio(c[0] - c[1], chroma) + 4));
    const Tensor hue = sixths / 6;
    return {hue - floor(hue), chroma, value};
  }

  Tensor saturation() const { return ratio(chroma, value); }

  /// Each channel's share of the chroma is a trapezium over the hue.
  Tensor rgb() const {
    const auto constant = [&](const std::vector<double>& items) {
      return Tensor::from(hue.runtime(), {3}, items, hue.dtype());
    };
    const Tensor share = abs(hue * 6 - constant({3, 2, 4})) * constant({1, -1, -1});
    return value + chroma * (clamp(share + constant({-1, 2, 2}), 0, 1) - 1);
  }
};

}  // namespace

void add_colours(const Registrar& registrar) {
  declare(registrar, "RGBToHSV", "", [](const Call& call) {
    const Hsv colour = Hsv::of(call[0]);
    return concat({colour.hue, colour.saturation(), colour.value}, -1);
  });
  declare(registrar, "HSVToRGB", "", [](const Call& call) {
    const Tensors c = channels_of(call[0]);
    return Hsv{c[0], c[1] * c[2], c[2]}.rgb();
  });
  declare(registrar, "AdjustHue", "", [](const Call& call) {
    Hsv colour = Hsv::of(call[0]);
    const Tensor turned = colour.hue + cast(call[1], call[0].dtype());
    colour.hue = turned - floor(turned);
    return colour.rgb();
  });
  declare(registrar, "AdjustSaturation", "", [](const Call& call) {
    Hsv colour = Hsv::of(call[0]);
    const Tensor saturation = colour.saturation() * cast(call[1], call[0].dtype());
    colour.chroma = clamp(saturation, 0, 1) * colour.value;
    return colour.rgb();
  });
  declare(registrar, "AdjustContrastv2", "", [](const Call& call) {
    const Tensor centre = mean(call[0], {-3, -2}, true);
    return (call[0] - centre) * cast(call[1], centre.dtype()) + centre;
  });
}

}  // namespace tenon::tensorflow
