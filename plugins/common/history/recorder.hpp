// What the collectors share: recording a history, and issuing it again.
#pragma once

#include <tenon/plugin/collector.hpp>

#include "common/history/history.hpp"

namespace tenon::history {

class Recorder : public Collector {
 public:
  void apply(const tn_call& call, std::span<Tensor> outputs) final;
  void differentiate(const tn_differentiation& request) final;
  Tensors reissue(const tn_reissue& request) final;

 protected:
  /// Whether to record an op's lowering in its stead. A modal op's always is.
  virtual bool records_lowering(const tn_op& op) const = 0;
  /// The operands to keep for the gradient of this input, as in tn_op::gradient_reads.
  virtual uint64_t reads(const tn_op& op, size_t input) const = 0;
  /// One for each of the route's sources; empty for zero. It may free the steps that it has used,
  /// unless `flags` ask for them to be retained.
  virtual Tensors gradients(const Route& route, const Origin& head, const Tensor& head_gradient,
                            uint64_t flags) const = 0;

  /// A step's inputs as they were. With TN_CREATE_GRAPH, ops on them join the history.
  Tensors inputs_of(const Step& step, uint64_t flags) const;
  Tensor with_origin(const Tensor& value, Origin origin) const;

 private:
  Origin origin_of(const Tensor& tensor) const;
  Operand operand_for(const Tensor& tensor, bool passes_gradient) const;
  void keep_values(Step& step, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs) const;
};

}  // namespace tenon::history
