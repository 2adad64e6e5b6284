// Tensors whose storage is the interpreter's.
#pragma once

#include <tenon/tensor.hpp>

#include "tensor/interpreter.hpp"

namespace tenon::core {

/// Empty in any other tensor.
struct DeferredState {
  DeferredState() = default;
  DeferredState(const DeferredState&) = delete;
  DeferredState& operator=(const DeferredState&) = delete;
  ~DeferredState() {
    if (interpreter) table().release(table().state, value);
  }

  const tn_interpreter& table() const { return *interpreter->table.get(); }

  std::shared_ptr<Interpreter> interpreter;
  void* value = nullptr;
  tn_device* device = nullptr;
};

/// As tn_interpreter.read.
Tensor read_deferred(const Tensor& deferred, tn_device* device);

/// The data behind a variable or a deferred tensor, on the device where it lies; any other tensor
/// as it is.
Tensor settled(const Tensor& tensor);

/// To be called before data, or a deferred tensor, is written in place or freed.
void isolate(const Tensor& tensor);

/// Frees its storage for good.
void discard_deferred(const Tensor& deferred);

}  // namespace tenon::core
