// A kernel that names its operands by the values of its group, and lays out its own scratch.
#pragma once

#include <tenon/plugin/backend.hpp>

#include "parallel.hpp"

namespace tenon::cpu::spatial {

// Each gives null for an operand that is left out.
struct Input {
  int index = -1;

  explicit operator bool() const { return index >= 0; }
  template <class T = float>
  const T* in(const Launch& launch) const {
    return index < 0 ? nullptr : launch.in<T>(index);
  }
};
struct Output {
  int index = -1;

  template <class T = float>
  T* in(const Launch& launch) const {
    return index < 0 ? nullptr : launch.out<T>(index);
  }
};

/// Equal pieces of scratch, such as one for each worker.
struct Scratch {
  int64_t offset = 0;
  int64_t stride = 0;  ///< in floats, as is the offset

  float* in(const Launch& launch, int64_t piece = 0) const {
    return launch.scratch<float>() + offset + piece * stride;
  }
};

class GroupKernel : public Kernel {
 protected:
  explicit GroupKernel(const Group& group) {
    for (size_t index = 0; index < group.nodes().size(); ++index) {
      name += cat(index == 0 ? "" : "+", group.node(index).op());
    }
    for (const ValueId value : group.inputs()) inputs.push_back(row_major(group, value));
    for (const ValueId value : group.outputs()) outputs.push_back({row_major(group, value)});
  }

  /// An operand is row-major unless it is given a layout.
  Input read(const Group& group, ValueId value, const std::optional<Layout>& layout = {}) {
    const int index = group.input_index(value);
    if (index >= 0 && layout) inputs[index] = *layout;
    return {index};
  }
  Output write(const Group& group, ValueId value, const std::optional<Layout>& layout = {}) {
    const int index = group.output_index(value);
    if (index >= 0 && layout) outputs[index].layout = *layout;
    return {index};
  }

  void may_overwrite(Output output, Input input) {
    if (input) outputs[output.index].overwrites |= uint64_t{1} << input.index;
  }

  Scratch reserve(int64_t floats, int64_t pieces = 1) {
    const Scratch scratch{static_cast<int64_t>(scratch_bytes / sizeof(float)),
                          round_up(floats, TN_ALIGNMENT / sizeof(float))};
    scratch_bytes += element_count(Shape{scratch.stride, pieces, sizeof(float)});
    return scratch;
  }

 private:
  static Layout row_major(const Group& group, ValueId id) {
    const Value value = group.graph().value(id);
    return Layout::row_major(value.dtype(), value.shape());
  }
};

}  // namespace tenon::cpu::spatial
