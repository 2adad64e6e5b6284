#include "attention/heads.hpp"

#include <array>
#include <limits>

namespace tenon::cpu {
namespace {

// Hands out scratch in whole cache lines; or, given none, only counts.
class Carver {
 public:
  explicit Carver(float* scratch) : scratch_(scratch) {}

  int64_t used() const { return used_; }
  float* take(int64_t floats) {
    float* taken = scratch_ ? scratch_ + used_ : nullptr;
    used_ += round_up(floats, line_floats);
    return taken;
  }
  // An odd number of lines to a row spreads a column over all the cache's sets.
  Rows take_rows(int64_t rows, int64_t columns) {
    const int64_t stride = (ceil_div(columns, line_floats) | 1) * line_floats;
    return {take(rows * stride), stride};
  }

 private:
  float* scratch_;
  int64_t used_ = 0;
};

void copy_rows(Rows from, Rows to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) std::copy_n(from[row], columns, to[row]);
}

}  // namespace

struct Heads::ForwardScratch {
  Carver memory;
  float* transposed_keys;
  float* values;
  Rows scores;

  ForwardScratch(const Heads& heads, float* scratch) : memory(scratch) {
    const Problem& size = heads.problem_;
    transposed_keys = memory.take(heads.blocks_->packed_size(size.key_width, size.keys));
    values = memory.take(heads.blocks_->packed_size(size.keys, size.value_width));
    scores = memory.take_rows(block_queries, size.keys);
  }
};

struct Heads::BackwardScratch {
  Carver memory;
  float* transposed_keys;
  float* transposed_values;
  float* keys;
  float* block;  ///< of q or of dy
  Rows weights;
  Rows dscores;
  Rows dk;
  Rows dv;

  BackwardScratch(const Heads& heads, float* scratch) : memory(scratch) {
    const Problem& size = heads.problem_;
    const BlockKernels& blocks = *heads.blocks_;
    transposed_keys = memory.take(blocks.packed_size(size.key_width, size.keys));
    transposed_values = memory.take(blocks.packed_size(size.value_width, size.keys));
    keys = memory.take(blocks.packed_size(size.keys, size.key_width));
    block =
        memory.take(blocks.packed_size(block_queries, std::max(size.key_width, size.value_width)));
    weights = memory.take_rows(block_queries, size.keys);
    dscores = memory.take_rows(block_queries, size.keys);
    dk = memory.take_rows(size.keys, size.key_width);
    dv = memory.take_rows(size.keys, size.value_width);
  }
};

Heads::Heads(Isa isa, const Problem& problem)
    : blocks_(&block_kernels(isa)), loops_(&row_loops(isa)), problem_(problem) {}

int64_t Heads::forward_scratch_floats() const {
  return ForwardScratch(*this, nullptr).memory.used();
}

int64_t Heads::backward_scratch_floats() const {
  return BackwardScratch(*this, nullptr).memory.used();
}

Range Heads::block_at(int64_t block) const {
  return {block * block_queries, std::min(problem_.queries, (block + 1) * block_queries)};
}

int64_t Heads::keys_seen_by(int64_t query, int64_t keys) const {
  return problem_.causal ? std::min(keys, query + 1) : keys;
}

const float* Heads::mask_row(const Operands& head, int64_t query) const {
  return head.mask.data ? head.mask.from(query, 0).data : nullptr;
}

// The keys after these get a weight of exactly 0 from all the queries, if their scores are finite.
// A query that the mask hides everything from may still share its weight among all its keys.
int64_t Heads::keys_seen(const Operands& head, Range queries) const {
  constexpr float hidden = -1e30F;
  const int64_t most = keys_seen_by(queries.end - 1, problem_.keys);
  if (!head.mask.data) return most;
  int64_t seen = 0;
  for (int64_t query = queries.begin; query < queries.end && seen < most; ++query) {
    const int64_t keys = keys_seen_by(query, problem_.keys);
    const int64_t unmasked = loops_->trimmed_count(mask_row(head, query), keys, hidden);
    seen = std::max(seen, unmasked == 0 ? keys : unmasked);
  }
  return std::min(most, round_up(seen, blocks_->lanes));
}

// result [queries, keys] = the queries' rows of `left` x `right`.
void Heads::multiply_by_keys(Matrix left, Range queries, int64_t depth, Panels right, int64_t keys,
                             Rows result) const {
  blocks_->multiply({queries.size(), round_up(keys, blocks_->lanes), depth,
                     left.from(queries.begin, 0), right, result.data, result.stride});
}

// sums [keys, width] += the transposed weights x the queries' rows of `right`.
void Heads::add_to_keys(Rows weights, int64_t keys, Matrix right, Range queries, int64_t width,
                        float* packed, Rows sums) const {
  blocks_->multiply({keys, round_up(width, blocks_->lanes), queries.size(),
                     Matrix{weights.data, weights.stride}.transposed(),
                     blocks_->pack(right.from(queries.begin, 0), queries.size(), width, packed),
                     sums.data, sums.stride, sums.data, sums.stride});
}

void Heads::forward(const Operands& head, int64_t part, int64_t parts, Rows y, float* statistics,
                    float* scratch) const {
  const Problem& size = problem_;
  const ForwardScratch memory(*this, scratch);
  const Panels transposed_keys =
      blocks_->pack(head.k.transposed(), size.key_width, size.keys, memory.transposed_keys);
  const Panels values = blocks_->pack(head.v, size.keys, size.value_width, memory.values);

  for (int64_t block = part; block < query_blocks(); block += parts) {
    const Range queries = block_at(block);
    const int64_t keys = keys_seen(head, queries);
    multiply_by_keys(head.q, queries, size.key_width, transposed_keys, keys, memory.scores);
    // In two loops, so that the processor can work on a row while the last one's sum is pending.
    for (int64_t query = queries.begin; query < queries.end; ++query) {
      const float largest =
          loops_->score(memory.scores[query - queries.begin], keys_seen_by(query, keys), size.scale,
                        mask_row(head, query));
      statistics[2 * query] = largest == -std::numeric_limits<float>::infinity() ? 0 : largest;
    }
    for (int64_t query = queries.begin; query < queries.end; ++query) {
      float* scores = memory.scores[query - queries.begin];
      const int64_t seen = keys_seen_by(query, keys);
      const float sum = loops_->sum_of_exp(scores, seen, statistics[2 * query], scores);
      std::fill(scores + seen, scores + keys, 0.F);
      statistics[2 * query + 1] = sum == 0 ? 0 : 1 / sum;
    }
    blocks_->multiply({queries.size(), size.value_width, keys,
                       Matrix{memory.scores.data, memory.scores.stride}, values, y[queries.begin],
                       y.stride});
    for (int64_t query = queries.begin; query < queries.end; ++query) {
      loops_->affine(y[query], size.value_width, 0, statistics[2 * query + 1], 0, y[query]);
    }
  }
}

// With the weights p computed again: dv = p^T dy, ds = scale p (dy v^T - sum(dy y)), dq = ds k and
// dk = ds^T q.
void Heads::backward(const Operands& head, Matrix dy, Matrix y, Matrix statistics,
                     const Gradients& gradients, float* scratch) const {
  const Problem& size = problem_;
  const BackwardScratch memory(*this, scratch);
  const Panels transposed_keys =
      blocks_->pack(head.k.transposed(), size.key_width, size.keys, memory.transposed_keys);
  const Panels transposed_values =
      blocks_->pack(head.v.transposed(), size.value_width, size.keys, memory.transposed_values);
  const Panels plain_keys = blocks_->pack(head.k, size.keys, size.key_width, memory.keys);
  std::fill_n(memory.dk.data, size.keys * memory.dk.stride, 0.F);
  std::fill_n(memory.dv.data, size.keys * memory.dv.stride, 0.F);

  for (int64_t block = 0; block < query_blocks(); ++block) {
    const Range queries = block_at(block);
    const int64_t keys = keys_seen(head, queries);
    multiply_by_keys(head.q, queries, size.key_width, transposed_keys, keys, memory.weights);
    for (int64_t query = queries.begin; query < queries.end; ++query) {
      float* weights = memory.weights[query - queries.begin];
      const int64_t seen = keys_seen_by(query, keys);
      loops_->score(weights, seen, size.scale, mask_row(head, query));
      const float* saved = statistics.from(query, 0).data;
      loops_->scaled_exp(weights, seen, saved[0], saved[1], weights);
      std::fill(weights + seen, weights + keys, 0.F);
    }
    add_to_keys(memory.weights, keys, dy, queries, size.value_width, memory.block, memory.dv);

    std::array<float, block_queries> shifts;
    for (int64_t query = queries.begin; query < queries.end; ++query) {
      shifts[query - queries.begin] =
          loops_->dot(dy.from(query, 0).data, y.from(query, 0).data, size.value_width);
    }
    multiply_by_keys(dy, queries, size.value_width, transposed_values, keys, memory.dscores);
    for (int64_t row = 0; row < queries.size(); ++row) {
      loops_->softmax_gradient(memory.dscores[row], memory.weights[row], keys, shifts[row],
                               size.scale, memory.dscores[row]);
    }
    blocks_->multiply({queries.size(), size.key_width, keys,
                       Matrix{memory.dscores.data, memory.dscores.stride}, plain_keys,
                       gradients.q[queries.begin], gradients.q.stride});
    add_to_keys(memory.dscores, keys, head.q, queries, size.key_width, memory.block, memory.dk);
  }
  copy_rows(memory.dk, gradients.k, size.keys, size.key_width);
  copy_rows(memory.dv, gradients.v, size.keys, size.value_width);
}

}  // namespace tenon::cpu
