// Summing gradients over the ranks while the backward pass goes on. A step's graph shows each lot
// of gradients as soon as it is whole; they are copied into a flat buffer, whose sum is started.
#pragma once

#include <tenon/trace.hpp>
#include <unordered_map>

#include "training/team.hpp"

namespace tenon::core {

class GradientBuckets {
 public:
  /// For each bucket, the weights whose gradients one step's graph shows.
  using Deliveries = std::vector<Tensors>;

  /// With `accumulates`, a batch's gradients are added to those that the buckets hold.
  GradientBuckets(Team& team, uint64_t bucket_bytes, bool accumulates);

  /// Once, and the same on all ranks: gives these weights their places, the last that the model
  /// reads first.
  void lay_out(const Graph& model, Tensors weights);
  bool is_laid_out() const { return is_laid_out_; }
  /// In the model's order, in which listeners get their gradients.
  const Tensors& weights() const { return weights_; }
  Tensors in_order(const Tensors& some) const;
  /// Where these weights' gradients lie, each weighted by its terms.
  Tensors sums_of(const Tensors& weights) const;
  int64_t fingerprint() const;

  /// Issues the observations, and ends the trace. If it accumulates, the graph's last inputs are
  /// sums_of(weights).
  Graph finish_trace(Trace& trace, const Tensors& weights, const Tensors& gradients,
                     const Tensor& terms, Deliveries& deliveries) const;
  static bool is_delivery(int64_t point) { return point < 0; }

  /// Before a step's first batch, which gives the gradients of so many weights.
  void begin_step(size_t weight_count);
  /// At an observation. With `is_last`, no other batch will add to the bucket.
  void deliver(int64_t point, const Deliveries& deliveries, std::span<const Tensor> gradients,
               bool is_last);
  /// Starts the sums that have not been started.
  void end_step();

 private:
  struct Bucket {
    DType dtype;
    uint64_t bytes = 0;
    Buffer buffer{};
    bool is_whole = false;
  };
  struct Place {
    size_t bucket;
    uint64_t offset;
  };

  const Place& place_of(const Tensor& weight) const;
  void start_whole_ones();

  Team& team_;
  const uint64_t bucket_bytes_;
  const bool accumulates_;
  Stream stream_;
  bool is_laid_out_ = false;
  Tensors weights_;
  std::vector<Bucket> buckets_;
  std::unordered_map<const tn_tensor*, Place> places_;
  size_t started_ = 0;  ///< in their order, which is all that the ranks have in common
};

}  // namespace tenon::core
