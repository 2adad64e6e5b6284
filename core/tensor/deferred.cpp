#include "tensor/deferred.hpp"

#include "arguments.hpp"
#include "runtime.hpp"
#include "tensor/tensor.hpp"

using namespace tenon;
using namespace tenon::core;

namespace {

/// Does nothing for a tensor that is not deferred.
void pass_on(const Tensor& tensor, tn_error* (*tn_interpreter::*callback)(void*, void*)) {
  const DeferredState& deferred = unaliased(tensor.get()).deferred;
  if (deferred.interpreter)
    check((deferred.table().*callback)(deferred.table().state, deferred.value));
}

}  // namespace

Tensor tenon::core::read_deferred(const Tensor& deferred, tn_device* device) {
  const DeferredState& state = unaliased(deferred.get()).deferred;
  Tensor data;
  check(state.table().read(state.table().state, state.value, device, data.out()));
  return data;
}

Tensor tenon::core::settled(const Tensor& tensor) {
  Tensor value = present_value(tensor);
  return value.is_deferred() ? read_deferred(value, nullptr) : value;
}

void tenon::core::isolate(const Tensor& tensor) {
  if (const auto interpreter = tensor.info().runtime->interpreter.running())
    check(interpreter->table->isolate(interpreter->table->state, tensor.get()));
}

void tenon::core::discard_deferred(const Tensor& deferred) {
  pass_on(deferred, &tn_interpreter::collect);
}

tn_error* tn_tensor_defer(tn_device* device, tn_dtype dtype, const int64_t* shape, uint64_t rank,
                          void* value, tn_tensor** tensor) {
  return guard([&] {
    given(tensor, "the result");
    given(value, "the value");
    tn_runtime* runtime = given(device, "the device")->runtime;
    auto interpreter = runtime->interpreter.running();
    require(interpreter != nullptr, "only the runtime's interpreter makes deferred tensors");
    auto* made = new tn_tensor(runtime, DType{dtype}, given_array(shape, rank, "the shape"));
    made->info.kind = TN_TENSOR_DEFERRED;
    made->deferred.interpreter = std::move(interpreter);
    made->deferred.value = value;
    made->deferred.device = device;
    *tensor = made;
  });
}

void* tn_deferred_value(const tn_tensor* tensor) { return unaliased(tensor).deferred.value; }

tn_error* tn_tensor_wait(tn_tensor* tensor) {
  return guard(
      [&] { pass_on(present_value(Tensor(given(tensor, "the tensor"))), &tn_interpreter::wait); });
}

tn_error* tn_tensor_drop(tn_tensor* tensor) {
  return guard([&] { pass_on(Tensor(given(tensor, "the tensor")), &tn_interpreter::drop); });
}
