// Attention for one head, on one thread. The keys and values are packed once; then the queries go
// by in blocks, whose scores stay in the cache and are never kept.
#pragma once

#include "product/blocks.hpp"
#include "rows/row_loops.hpp"

namespace tenon::cpu {

/// A matrix to be written.
struct Rows {
  float* data;
  int64_t stride;

  float* operator[](int64_t row) const { return data + row * stride; }
};

class Heads {
 public:
  struct Problem {
    int64_t queries;
    int64_t keys;
    int64_t key_width;
    int64_t value_width;
    float scale;
    bool causal;
  };
  /// The mask's data may be null. Its columns, like those of y, dy and the statistics, lie side by
  /// side.
  struct Operands {
    Matrix q;
    Matrix k;
    Matrix v;
    Matrix mask;
  };
  struct Gradients {
    Rows q;
    Rows k;
    Rows v;
  };

  Heads(Isa isa, const Problem& problem);

  int64_t query_blocks() const { return ceil_div(problem_.queries, block_queries); }
  /// Multiples of 64 bytes, and to be aligned to that.
  int64_t forward_scratch_floats() const;
  int64_t backward_scratch_floats() const;

  /// For every `parts`-th block of queries, from block `part` on.
  void forward(const Operands& head, int64_t part, int64_t parts, Rows y, float* statistics,
               float* scratch) const;
  void backward(const Operands& head, Matrix dy, Matrix y, Matrix statistics,
                const Gradients& gradients, float* scratch) const;

 private:
  static constexpr int64_t block_queries = 8 * tile_rows;

  struct ForwardScratch;
  struct BackwardScratch;

  Range block_at(int64_t block) const;
  int64_t keys_seen(const Operands& head, Range queries) const;
  int64_t keys_seen_by(int64_t query, int64_t keys) const;
  const float* mask_row(const Operands& head, int64_t query) const;
  void multiply_by_keys(Matrix left, Range queries, int64_t depth, Panels right, int64_t keys,
                        Rows result) const;
  void add_to_keys(Rows weights, int64_t keys, Matrix right, Range queries, int64_t width,
                   float* packed, Rows sums) const;

  const BlockKernels* blocks_;
  const RowLoops* loops_;
  Problem problem_;
};

}  // namespace tenon::cpu
