// Gradients by central differences. It uses no gradient rule, and so can check them.
#include <tenon/ops/reduction.hpp>
#include <tenon/ops/views.hpp>

#include "common/history/recorder.hpp"

namespace tenon::history {
namespace {

class Numeric final : public Recorder {
 public:
  Numeric(RuntimeRef /*runtime*/, const Dict& options)
      : widens_(options.at<bool>("float64")),
        step_(options.at("step", widens_ ? 1e-6 : 1e-3)),
        limit_(options.at<int64_t>("limit")) {}

 private:
  /// The route's steps, issued again with one source moved.
  class Variation {
   public:
    Variation(const Numeric& collector, const Route& route, size_t source, Tensor shift)
        : collector_(collector), route_(route), source_(source), shift_(std::move(shift)) {
      results_.reserve(route.steps().size());
    }

    /// Empty if the head does not depend on the source.
    Tensor value_of(const Origin& head, uint64_t flags) {
      for (const auto& step : route_.steps()) results_.push_back(issue(*step, flags));
      return moved(head, {});
    }

   private:
    /// Empty for an operand that is as it was.
    Tensor moved(const Origin& origin, const Tensor& recorded) const {
      if (route_.source_of(origin) == source_)
        return collector_.widened(recorded ? recorded : route_.sources()[source_].tensor) + shift_;
      const size_t place = route_.place_of(origin.step.get());
      return place == SIZE_MAX || results_[place].empty() ? Tensor()
                                                          : results_[place][origin.output];
    }

    Tensors issue(const Step& step, uint64_t flags) const {
      Tensors outputs;
      for (const Operand& result : step.lowered())
        outputs.push_back(result.varies ? moved(result.origin, result.value) : Tensor());
      if (!outputs.empty()) return outputs;

      Tensors inputs = collector_.inputs_of(step, flags);
      bool is_moved = false;
      for (size_t index = 0; index < inputs.size(); ++index) {
        const Operand& operand = step.operands[index];
        if (Tensor input = operand.varies ? moved(operand.origin, inputs[index]) : Tensor()) {
          inputs[index] = std::move(input);
          is_moved = true;
        }
      }
      if (!is_moved) return {};
      for (Tensor& input : inputs) input = collector_.widened(input);
      const tn_call call = step.call_with(inputs);
      // Rounding to a narrower type would swallow the step.
      if (collector_.widens_ && Call(&call).is("cast")) return inputs;
      outputs.resize(call.output_count);
      check(tn_apply(&call, out_handles(outputs)));
      return outputs;
    }

    const Numeric& collector_;
    const Route& route_;
    size_t source_;
    Tensor shift_;
    std::vector<Tensors> results_;
  };

  bool records_lowering(const tn_op& /*op*/) const override { return false; }
  uint64_t reads(const tn_op& /*op*/, size_t /*input*/) const override {
    return TN_READS_OUTPUT(0) - 1;  // every input
  }

  Tensor widened(const Tensor& tensor) const {
    return widens_ && tensor && is_floating(tensor.dtype()) ? cast(tensor, DType::float64) : tensor;
  }

  Tensors gradients(const Route& route, const Origin& head, const Tensor& head_gradient,
                    uint64_t flags) const override {
    int64_t elements = 0;
    for (const Origin& source : route.sources()) elements += source.tensor.size();
    if (elements > limit_) {
      fail(TN_UNSUPPORTED, "the collector numeric computes the head twice for each of ", elements,
           " elements, and its limit is ", limit_,
           "; take a smaller model, or raise it as in numeric:limit=", elements);
    }
    const Tensor weights = widened(head_gradient);
    Tensors found;
    while (found.size() < route.sources().size())
      found.push_back(gradient(route, found.size(), head, weights, flags));
    return found;
  }

  Tensor gradient(const Route& route, size_t source, const Origin& head, const Tensor& weights,
                  uint64_t flags) const {
    const Tensor& tensor = route.sources()[source].tensor;
    if (tensor.size() == 0) return zeros_like(tensor);
    const Tensor places = reshape(arange(tensor.runtime(), tensor.size()), tensor.shape());
    Tensors differences;
    for (int64_t element = 0; element < tensor.size(); ++element) {
      const Tensor shift = cast(equal(places, scalar_like(places, element)),
                                widens_ ? DType::float64 : tensor.dtype()) *
                           step_;
      const Tensor above = Variation(*this, route, source, shift).value_of(head, flags);
      if (!above) return {};
      const Tensor below = Variation(*this, route, source, -shift).value_of(head, flags);
      differences.push_back(reshape(sum((above - below) * weights), {1}));
    }
    return cast(reshape(concat(differences, 0) / (2 * step_), tensor.shape()), tensor.dtype());
  }

  bool widens_;
  double step_;
  int64_t limit_;
};

}  // namespace
}  // namespace tenon::history

TENON_PLUGIN("numeric", "0.1.0", registrar) {
  registrar.add<tenon::history::Numeric>(
      "numeric", "Gradients by central differences, for checking others",
      {{"float64", TN_OPTION_BOOL, "1", "Computes in float64, whatever the ops were given"},
       {"step", TN_OPTION_FLOAT, nullptr, "How far an element is moved; 1e-6 in float64, else 1e-3",
        TN_OPTION_POSITIVE},
       {"limit", TN_OPTION_INT, "4096", "The most elements to differentiate by",
        TN_OPTION_POSITIVE}});
}
