// Fitting an array to the input of a model that it feeds.
#pragma once

#include "array.hpp"
#include "common/data/recipe.hpp"

namespace tenon::arrays {

/// What an array's elements go through on their way out. Whatever cannot be made to fit is left as
/// it is, for the core to report.
class Preparation {
 public:
  /// Whether an array's first axis must count rows, or it may be one example without that axis.
  enum class Rows { required, optional };

  /// Changes nothing.
  explicit Preparation(const Array& array);
  /// For the input of this name, or the only one if it is empty. `asked` is what the user said,
  /// which holds for the model's first floating-point input.
  Preparation(Array& array, const Graph& model, const std::string& name, const Recipe& asked,
              Rows rows);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  /// Keeps the recipe in the model, for raw files that come later.
  void remember(const Graph& model) const;
  /// Says what is done to the array, if anything.
  void log(RuntimeRef runtime) const;

  /// Gives `count` rows, from `first` on.
  void read(Array& array, int64_t first, int64_t count, void* out) const;
  /// All of them, if it has no more.
  Tensor first_rows(RuntimeRef runtime, Array& array, int64_t count) const;

 private:
  /// Steps, in elements, through a row seen as channels by pixels.
  struct Steps {
    int64_t channel = 0;
    int64_t pixel = 1;
  };

  void choose_recipe(const Array& array, const Graph& model, const Recipe& asked, DType wanted);
  void choose_shape(const Value& input, Rows rows);
  void choose_channels(const Array& array);
  void convert_row(const std::byte* from, std::byte* to) const;
  int64_t row_size() const;

  DType stored_;
  DType dtype_;
  Shape shape_;
  Recipe recipe_;
  bool is_new_recipe_ = false;
  bool moves_channels_ = false;
  int64_t channels_ = 1;
  int64_t pixels_ = 0;
  Steps from_;
  Steps to_;
  Tensor staging_;  // rows as they are stored; none if they need no converting
  std::string note_;
  std::string warning_;
};

}  // namespace tenon::arrays
