#include "preparation.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include "common/data/target.hpp"
#include "common/philox.hpp"

namespace tenon::images {
namespace {

constexpr std::string_view key_prefix = "tenon.images.";
constexpr int64_t longest_side = 1 << 14;
/// A random crop has at least this share of the area of the central one, and is this many times
/// wider or narrower at most.
constexpr double least_crop_area = 0.5;
constexpr double most_crop_distortion = 4.0 / 3;

std::string size_text(Size size) { return cat(size.height, 'x', size.width); }

std::optional<Size> parse_size(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const auto side = [&](std::string_view digits) {
    int64_t value = 0;
    const char* end = std::from_chars(digits.begin(), digits.end(), value).ptr;
    require(end == digits.end() && value > 0 && value <= longest_side,
            "size takes a side or HEIGHTxWIDTH, as in 224 or 240x320, not ", quote(text));
    return value;
  };
  const size_t mark = text.find_first_of("x/");
  return Size{side(text.substr(0, mark)), side(mark == text.npos ? text : text.substr(mark + 1))};
}

Wishes read_wishes(Recipe recipe, const Dict& dict, std::string_view prefix) {
  const auto text = [&](const char* name) {
    return dict.at<std::string>(cat(prefix, name).c_str(), "");
  };
  recipe.layout.clear();
  return {std::move(recipe), parse_size(text("size")), text("channels"), text("layout"),
          text("fit")};
}

bool is_channel_count(int64_t extent) { return extent == 1 || extent == 3; }

int64_t channel_count(const Wishes& wishes, bool is_grey) {
  if (!wishes.channels.empty()) return wishes.channels == "1" ? 1 : 3;
  return is_grey && wishes.recipe.mean.size() <= 1 && wishes.recipe.deviation.size() <= 1 ? 1 : 3;
}

/// ITU-R BT.601.
uint8_t luma(const uint8_t* pixel) {
  return (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2] + 500) / 1000;
}

}  // namespace

Wishes Wishes::from_options(const Dict& options) {
  return read_wishes(Recipe::from_options(options), options, "");
}

Wishes Wishes::completed_from(const Graph& model) const {
  const Recipe saved_recipe = Recipe::saved_in(model);
  const Wishes saved = in_context(cat(model.source(), ": its saved preparation"), [&] {
    return read_wishes(saved_recipe, model.metadata(), key_prefix);
  });
  Wishes all = *this;
  all.recipe.complete_from(saved.recipe);
  if (!size) all.size = saved.size;
  for (const auto part : {&Wishes::channels, &Wishes::layout, &Wishes::fit}) {
    if ((all.*part).empty()) all.*part = saved.*part;
  }
  return all;
}

Preparation::Preparation(const Wishes& wishes, Size usual, bool is_grey)
    : recipe_(wishes.recipe),
      size_(wishes.size.value_or(usual)),
      channels_(channel_count(wishes, is_grey)),
      has_channels_last_(wishes.layout == "nhwc"),
      stretches_(wishes.fit == "stretch"),
      shape_(has_channels_last_ ? Shape{size_.height, size_.width, channels_}
                                : Shape{channels_, size_.height, size_.width}) {
  if (!recipe_.scale) recipe_.scale = byte_scale;
  check_recipe();
}

Preparation::Preparation(const Wishes& wishes, Size usual, bool is_grey, const Graph& model,
                         const std::string& name)
    : Preparation(wishes, usual, is_grey) {
  const std::string column = Target::saved_in(model).name;
  require(column.empty(), model.source(), " predicts ", quote(column),
          " from the columns of a table, not from images");
  ValueId id = name.empty() ? prepared_input(model) : model.find(name);
  if (name.empty() && model.inputs().size() == 1) id = model.inputs()[0];
  require(id != TN_NONE, model.source(), " has no input ",
          name.empty() ? "for images" : quote(name));
  const Value input = model.value(id);
  input_ = input.name();
  if (input.dtype() != DType::unknown) dtype_ = input.dtype();
  in_context(cat(model.source(), ": input ", quote(input_), " takes ", dtype_, input.shape_text()),
             [&] { fit_input(input, wishes); });
}

void Preparation::fit_input(const Value& input, const Wishes& wishes) {
  require(is_floating(dtype_) || (dtype_ == DType::uint8 && !wishes.recipe.changes_values()),
          "images become floats, or bytes without scale, mean and std");
  if (dtype_ == DType::uint8) recipe_ = {};

  // Channels, height and width, each negative where the model leaves it open.
  const ShapeView row = input.shape().subspan(input->rank > 0 ? 1 : 0);
  Shape fixed(3, -1);
  if (row.size() == 3) {
    if (wishes.layout.empty()) {
      has_channels_last_ = !is_channel_count(row[0]) && is_channel_count(row[2]);
    }
    fixed = has_channels_last_ ? Shape{row[2], row[0], row[1]} : to_shape(row);
  } else if (row.size() == 2) {
    fixed = {1, row[0], row[1]};
  } else if (row.size() == 1 && row[0] > 0) {
    const int64_t side = std::lround(std::sqrt(row[0]));
    const Size size = wishes.size.value_or(Size{side, side});
    require(row[0] % (size.height * size.width) == 0,
            "the option size must say what image that is");
    fixed = {row[0] / (size.height * size.width), size.height, size.width};
  } else {
    require(input->rank < 0, "that is not a batch of images");
  }

  if (fixed[0] >= 0) channels_ = fixed[0];
  if (fixed[1] >= 0) size_.height = fixed[1];
  if (fixed[2] >= 0) size_.width = fixed[2];
  require(is_channel_count(channels_) && size_.height > 0 && size_.width > 0 &&
              std::max(size_.height, size_.width) <= longest_side,
          "that is not a batch of images with 1 or 3 channels");
  require(wishes.size.value_or(size_) == size_, "the size must be ", size_text(size_), ", not ",
          size_text(wishes.size.value_or(size_)));
  require(wishes.channels.empty() || wishes.channels == cat(channels_), "channels must be ",
          channels_, ", not ", wishes.channels);
  check_recipe();

  if (row.size() == 1) {
    shape_ = to_shape(row);
  } else {
    shape_ = {size_.height, size_.width};
    if (row.size() != 2)
      shape_.insert(has_channels_last_ ? shape_.end() : shape_.begin(), channels_);
  }
}

void Preparation::check_recipe() const {
  for (const size_t count : {recipe_.mean.size(), recipe_.deviation.size()}) {
    require(count <= 1 || std::cmp_equal(count, channels_),
            "mean and std take one value, or one for each channel (", channels_, "), not ", count);
  }
}

void Preparation::save_in(const Graph& model) const {
  Recipe saved = recipe_;
  saved.made_for = to_string(DType::uint8);
  saved.save_in(model);
  const auto save = [&](const char* name, const std::string& text) {
    model.metadata().set(cat(key_prefix, name).c_str(), text);
  };
  save("size", size_text(size_));
  save("channels", cat(channels_));
  save("layout", has_channels_last_ ? "nhwc" : "nchw");
  save("fit", stretches_ ? "stretch" : "crop");
}

std::string Preparation::description() const {
  return cat(stretches_ ? "stretched" : "cropped and resized", " to ", size_text(size_),
             " for the input ", quote(input_), " as ", dtype_, shape_, recipe_.description());
}

// Leaves twice the size that is wanted, so that even the smallest crop is shrunk by our filter.
int64_t Preparation::reduction(const ImageHeader& header) const {
  const int64_t spare =
      std::min(header.size.height, header.size.width) / (2 * std::max(size_.height, size_.width));
  return std::bit_floor<uint64_t>(std::clamp<int64_t>(spare, 1, header.most_reduction));
}

// The decoder's own bytes are never touched here: they stand in for it in the budget.
int64_t Preparation::scratch_bytes(const ImageHeader& header) const {
  const auto [height, width] = header.reduced(reduction(header));
  return (height + int64_t{sizeof(float)}) * width * pixel_bytes + header.decoder_bytes;
}

Cut Preparation::choose_cut(Size upright, const Augmentation& augmentation) const {
  // How many times too wide the image is.
  const double excess = stretches_ ? 1
                                   : static_cast<double>(upright.width * size_.height) /
                                         static_cast<double>(upright.height * size_.width);
  const auto draw = [&](int index) {
    return augmentation.crops ? double{unit_float(augmentation.random[index])} : 0.5;
  };
  const double area = augmentation.crops ? std::lerp(least_crop_area, 1.0, draw(0)) : 1;
  const double distortion = std::pow(most_crop_distortion, 2 * draw(1) - 1);
  const double width = std::min(std::sqrt(area * distortion) * std::min(1 / excess, 1.0), 1.0);
  const double height = std::min(std::sqrt(area / distortion) * std::min(excess, 1.0), 1.0);
  // unit_float() leaves the lowest bit unused.
  return {.x = {(1 - width) * draw(2), width},
          .y = {(1 - height) * draw(3), height},
          .is_flipped = augmentation.flips && (augmentation.random[0] & 1) != 0};
}

void Preparation::draw(ImageFile& file, const Augmentation& augmentation, const Buffer& scratch,
                       uint8_t* picture) const {
  const ImageHeader& header = file.header();
  const Size stored = header.reduced(reduction(header));
  auto* const line = host_pointer<float>(scratch.address());
  const Pixels pixels{reinterpret_cast<uint8_t*>(line + stored.width * pixel_bytes), stored};
  file.decode(reduction(header), pixels.data);
  resize(pixels, header.orientation, choose_cut(header.upright(), augmentation), {picture, size_},
         line);
}

void Preparation::convert(const uint8_t* picture, const Tensor& batch, int64_t row) const {
  require(batch.dtype() == dtype_ && batch.rank() > 0 && row < batch.dim(0) &&
              same(batch.extents().subspan(1), shape_),
          "images are given as rows of ", dtype_, shape_, ", not as ", batch);
  const int64_t pixels = size_.height * size_.width;
  const int64_t step = has_channels_last_ ? channels_ : 1;
  visit_dtype(dtype_, [&]<class T>(T) {
    for (int64_t channel = 0; channel < channels_; ++channel) {
      std::array<T, 256> levels;
      for (size_t level = 0; level < levels.size(); ++level) {
        levels[level] = element_cast<T>(
            (static_cast<double>(level) * recipe_.scale.value_or(1) - recipe_.mean_of(channel)) /
            recipe_.deviation_of(channel));
      }
      T* const out = batch.mutable_data<T>() + row * channels_ * pixels +
                     channel * (has_channels_last_ ? 1 : pixels);
      for (int64_t index = 0; index < pixels; ++index) {
        const uint8_t* pixel = picture + index * pixel_bytes;
        out[index * step] = levels[channels_ == 1 ? luma(pixel) : pixel[channel]];
      }
    }
  });
}

}  // namespace tenon::images
