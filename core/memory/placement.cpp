#include "memory/placement.hpp"

#include "arguments.hpp"
#include "memory/transfer.hpp"
#include "memory/workspace.hpp"
#include "tensor/tensor.hpp"

using namespace tenon;
using namespace tenon::core;

namespace {

/// The frame of detach, leverage and migrate. A symbol or a placeholder lies nowhere, and stays.
template <class Choose>
tn_error* relocate(tn_tensor* tensor, tn_tensor** result, Choose choose_workspace) {
  return guard([&] {
    given(result, "the result");
    Tensor original(given(tensor, "the tensor"));
    tn_workspace* target = choose_workspace(original.info().runtime);
    const Tensor data = settled(original);
    if (const tn_buffer* buffer = data.info().buffer) {
      buffer->check_memory();
      if (buffer->arena != (target ? target->arena : nullptr))
        original = copy_to(data, target ? target->arena->device() : buffer->device, target);
    }
    *result = original.hand_over();
  });
}

}  // namespace

namespace tenon::core {

Tensor data_of(const Tensor& tensor) {
  Tensor data = settled(tensor);
  if (!data.is_data())
    fail(TN_UNSUPPORTED, "it needs the value of a ", data,
         " that is known only when the model runs");
  data.info().buffer->check_memory();
  return data;
}

Tensor allocate_like(const Tensor& tensor, tn_device* device, tn_workspace* workspace) {
  Buffer buffer;
  check(tn_workspace_allocate(workspace, device, tensor.bytes(), nullptr, buffer.out()));
  const tn_tensor_info& like = tensor.info();
  Tensor made;
  check(tn_tensor_view(buffer.get(), 0, like.dtype, like.shape, nullptr, like.rank, made.out()));
  return made;
}

Tensor copy_to(const Tensor& data, tn_device* device, tn_workspace* workspace) {
  Tensor copy = allocate_like(data, device, workspace);
  copy_elements(copy, data);
  return copy;
}

Tensor lasting(const Tensor& tensor) {
  const tn_buffer* buffer = tensor ? tensor.info().buffer : nullptr;
  if (!buffer) return tensor;
  buffer->check_memory();
  return buffer->arena ? copy_to(tensor, buffer->device) : tensor;
}

Kept::Kept(const Tensor& tensor) : tensor_(lasting(tensor)) {
  if (tensor_ && tensor_.is_data()) ++tensor_.info().buffer->keepers;
}

Kept::~Kept() {
  if (tn_buffer* buffer = tensor_ ? tensor_.get()->info.buffer : nullptr) --buffer->keepers;
}

void check_not_kept(const Tensor& tensor, const char* deed) {
  const tn_buffer* buffer = tensor.info().buffer;
  require(!tensor.is_variable() && !(buffer && buffer->keepers), "the ", tensor,
          " is the value of a variable or a constant of a graph, so it cannot be ", deed);
}

}  // namespace tenon::core

tn_error* tn_tensor_detach(tn_tensor* tensor, tn_tensor** result) {
  return relocate(tensor, result, [](tn_runtime*) -> tn_workspace* { return nullptr; });
}

tn_error* tn_tensor_leverage(tn_tensor* tensor, const char* name, tn_tensor** result) {
  return relocate(tensor, result, [&](tn_runtime* runtime) {
    return name ? open_workspace(runtime, name) : parent_workspace(runtime);
  });
}

tn_error* tn_tensor_migrate(tn_tensor* tensor, tn_tensor** result) {
  return relocate(tensor, result, tn_workspace_current);
}
