// From an image file to a row of a model's input.
#pragma once

#include <array>

#include "common/data/recipe.hpp"
#include "image_file.hpp"
#include "resize.hpp"

namespace tenon::images {

/// What the options or a model's metadata say. Each part may be left unsaid.
struct Wishes {
  Recipe recipe{};  ///< without a layout
  std::optional<Size> size{};
  std::string channels{};  ///< "1" or "3"
  std::string layout{};    ///< of the model's input
  std::string fit{};       ///< "crop" or "stretch"

  static Wishes from_options(const Dict& options);
  /// With what the model has saved for the parts that are unsaid.
  Wishes completed_from(const Graph& model) const;
};

/// How the images of training are varied.
struct Augmentation {
  bool crops = false;
  bool flips = false;
  std::array<uint32_t, 4> random{};
};

class Preparation {
 public:
  /// For a model that is yet to be sized. `usual` and `is_grey` hold where nothing is wished.
  Preparation(const Wishes& wishes, Size usual, bool is_grey);
  /// For the model's input of this name, or its first floating-point one.
  Preparation(const Wishes& wishes, Size usual, bool is_grey, const Graph& model,
              const std::string& name = {});

  const std::string& input() const { return input_; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  void save_in(const Graph& model) const;
  std::string description() const;

  int64_t picture_bytes() const { return size_.height * size_.width * pixel_bytes; }
  int64_t scratch_bytes(const ImageHeader& header) const;
  /// Decodes, cuts and resizes; from any thread.
  void draw(ImageFile& file, const Augmentation& augmentation, const Buffer& scratch,
            uint8_t* picture) const;
  /// From a picture that was drawn to a row of the batch.
  void convert(const uint8_t* picture, const Tensor& batch, int64_t row) const;

 private:
  void fit_input(const Value& input, const Wishes& wishes);
  void check_recipe() const;
  int64_t reduction(const ImageHeader& header) const;
  Cut choose_cut(Size upright, const Augmentation& augmentation) const;

  Recipe recipe_;
  Size size_;
  int64_t channels_;
  bool has_channels_last_;
  bool stretches_;
  std::string input_;
  DType dtype_ = DType::float32;
  Shape shape_;
};

}  // namespace tenon::images
