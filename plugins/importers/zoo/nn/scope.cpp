#include "scope.hpp"

namespace tenon::nn {
namespace {

// The standard fixes the generator's bits, but not those of its distributions, nor those of log
// and cos. These use integers and exact conversions alone.

/// Between -1 and 1.
double draw_uniform(std::mt19937_64& generator) {
  return static_cast<double>(static_cast<int64_t>(generator()) >> 11) * 0x1p-52;
}

/// Twelve uniform numbers of range 1 add up to variance 1, in a shape that is within 0.3% of the
/// normal distribution function and ends at 6.
double draw_normal(std::mt19937_64& generator) {
  int64_t sum = 0;
  for (int word = 0; word < 3; ++word) {
    const uint64_t bits = generator();
    for (int shift = 0; shift < 64; shift += 16) sum += static_cast<uint16_t>(bits >> shift);
  }
  return static_cast<double>(sum - 6 * 0xffff) * 0x1p-16;
}

}  // namespace

Scope Scope::operator/(std::string_view name) const {
  Scope part = *this;
  part.path_ = cat(path_, path_.empty() ? "" : ".", name);
  return part;
}

Tensor Scope::weight(std::string_view name, const Shape& shape, Distribution start) const {
  const Tensor data = Tensor::empty(runtime_, DType::float32, shape);
  std::generate_n(data.mutable_data<float>(), data.size(), [&] {
    double unit = 1;
    if (start.kind == Distribution::Kind::uniform) unit = draw_uniform(*generator_);
    if (start.kind == Distribution::Kind::normal) unit = draw_normal(*generator_);
    return static_cast<float>(start.scale * unit);
  });
  return Tensor::variable((*this / name).path_, data);
}

}  // namespace tenon::nn
