// The base of kernels for a single node.
#pragma once

#include <tenon/plugin/backend.hpp>

#include "machine.hpp"

namespace tenon::cpu {

/// Operands go by their place in the node, though two of them may be one input of the group. Every
/// layout is row-major until the kernel says otherwise.
class NodeKernel : public Kernel {
 protected:
  NodeKernel(const Machine& machine, const Group& group);

  bool has(size_t operand) const { return operand < places_.size() && places_[operand] >= 0; }
  size_t place(size_t operand) const { return places_[operand]; }
  Layout& layout(size_t operand) { return inputs[place(operand)]; }
  ShapeView shape(size_t operand) const { return shapes_[place(operand)]; }

  /// Null for one that is left out.
  template <class T = float>
  const T* operand(const Launch& launch, size_t index) const {
    return has(index) ? launch.in<T>(place(index)) : nullptr;
  }

  /// Takes the operand with whatever strides it has.
  void accept_strides(const Group& group, size_t operand);
  /// The two must have one type, shape and layout.
  void may_overwrite(size_t result, size_t operand) {
    outputs[result].overwrites |= uint64_t{1} << place(operand);
  }

  const Machine machine_;

 private:
  std::vector<int> places_;
  std::vector<Shape> shapes_;
};

/// A row-major tensor as [outer, extent, inner], where the middle is one of its axes.
struct AroundAxis {
  int64_t outer;
  int64_t extent;
  int64_t inner;

  AroundAxis(ShapeView shape, int64_t axis)
      : outer(element_count(shape.first(axis))),
        extent(shape[axis]),
        inner(element_count(shape.subspan(axis + 1))) {}
};

/// The node's attribute "axis", counted from 0 in its first operand.
int64_t axis_of(const Group& group);

}  // namespace tenon::cpu
