// The base class of gradient collectors. c/draft/collector.h has the contracts.
#pragma once

#include <tenon/builder.hpp>
#include <tenon/plugin/registrar.hpp>

namespace tenon {

class Collector : public Implementation {
 public:
  static constexpr const char* interface_id = TN_COLLECTOR_INTERFACE;

  virtual void set_recording(bool recording) = 0;
  virtual void watch(const Tensor& tensor) = 0;
  /// One for each source. `head_gradient` may be empty.
  virtual Tensors gradients(const Tensor& head, const Tensor& head_gradient,
                            std::span<const Tensor> sources, uint64_t flags) = 0;

  static tn_collector to_c(std::unique_ptr<Collector> collector) {
    auto table = owning<tn_collector>(std::move(collector));
    table.set_recording = [](void* state, uint32_t recording) {
      return guard([&] { static_cast<Collector*>(state)->set_recording(recording != 0); });
    };
    table.watch = [](void* state, tn_tensor* tensor) {
      return guard([&] { static_cast<Collector*>(state)->watch(Tensor(tensor)); });
    };
    table.gradients = [](void* state, const tn_gradient_request* request, tn_tensor** out) {
      return guard([&] {
        Tensors found = static_cast<Collector*>(state)->gradients(
            Tensor(request->head), Tensor(request->head_gradient),
            borrow(request->sources, request->source_count), request->flags);
        for (uint64_t index = 0; index < request->source_count; ++index)
          out[index] = found.at(index).detach();
      });
    };
    return table;
  }
};

}  // namespace tenon
