// A matrix product of any size, cut into parts for threads and into blocks for the cache.
#pragma once

#include <functional>

#include "product/blocks.hpp"

namespace tenon::cpu {

class Product {
 public:
  /// result [rows, columns] = left [rows, depth] x right [depth, columns] + addend.
  struct Operands {
    Matrix left;
    Matrix right;
    float* result;
    int64_t result_stride;
    const float* addend = nullptr;  ///< may be the result itself
    int64_t addend_stride = 0;      ///< 0 for a bias
    bool right_is_packed = false;   ///< all of it, by BlockKernels::pack_right
  };
  /// Told of each piece of the result when it is complete, and still in the cache.
  using Epilogue = std::function<void(Range rows, Range columns)>;

  /// In at most `parts` parts. The bits of the result do not depend on their number.
  Product(Isa isa, int64_t rows, int64_t columns, int64_t depth, int64_t parts = 1);

  int64_t parts() const { return row_parts_ * column_parts_; }
  /// For one run() at a time; a multiple of 64 bytes, and to be aligned to that.
  int64_t scratch_floats() const;

  /// Computes one part on the calling thread.
  void run(const Operands& operands, int64_t part, float* scratch,
           const Epilogue& epilogue = {}) const;

 private:
  /// A block of the right operand.
  struct Section {
    Range depths;
    Range columns;
  };

  void choose_parts(int64_t parts);
  Panels in_place(const Operands& operands, Section section) const;
  Panels right_panels(const Operands& operands, Range rows, Section section, float* scratch) const;
  void run_section(const Operands& operands, Range rows, Section section, Panels next,
                   float* scratch, const Epilogue& epilogue) const;

  const BlockKernels* kernels_;
  int64_t rows_;
  int64_t columns_;
  int64_t depth_;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
  int64_t block_depth_;
  int64_t block_columns_;
};

}  // namespace tenon::cpu
