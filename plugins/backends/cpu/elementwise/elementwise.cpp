// A chain of elementwise ops, in one pass and in the layout that its operands already have.
#include "elementwise/chain.hpp"
#include "elementwise/program.hpp"
#include "families.hpp"
#include "parallel.hpp"
#include "spatial/layout.hpp"

namespace tenon::cpu {
namespace {

class ElementwiseKernel final : public Kernel {
 public:
  ElementwiseKernel(const Machine& machine, const Group& group)
      : program_(machine.isa, group, group.nodes()) {
    name = chain_name(group);
    for (const Program::Port& port : program_.inputs()) {
      places_.push_back(group.input_index(port.value));
    }
    if (!lay_out_blocked(group)) lay_out_strided(group);
    allow_overwriting(group);
    const int64_t count = element_count(group.output().shape());
    flops = static_cast<double>(count * std::ssize(group.nodes()));
    workers_ = machine.workers(count * std::ssize(group.nodes()), tiling_.count());
    scratch_bytes = workers_ * program_.scratch_bytes();
  }

  void launch(const Launch& launch) override {
    parallel_for(workers_, tiling_.count(), [&](Range tiles, int worker) {
      Program::Frame frame(program_, launch.scratch() + worker * program_.scratch_bytes());
      for (int64_t index = tiles.begin; index < tiles.end; ++index) {
        run_tile(launch, tiling_.tile(index), frame);
      }
    });
    for (size_t output = 0; blocked_ && output < outputs.size(); ++output) {
      blocked_->clear_padding(launch.out(output), program_.outputs()[output].element_bytes);
    }
  }

 private:
  void run_tile(const Launch& launch, const Tiling::Tile& tile, Program::Frame& frame) const {
    for (size_t input = 0; input < places_.size(); ++input) {
      const size_t place = places_[input];
      const int64_t offset = tiling_.offset(tile, place) * program_.inputs()[input].element_bytes;
      frame.set_input(
          input,
          {launch.in(place) + offset, tiling_.row_stride(place), tiling_.column_stride(place)},
          tile.rows, tile.columns);
    }
    const int64_t offset = tiling_.offset(tile, inputs.size());
    for (size_t output = 0; output < outputs.size(); ++output) {
      frame.set_output(output,
                       launch.out(output) + offset * program_.outputs()[output].element_bytes);
    }
    frame.run(tile.rows * tile.columns);
  }

  // `strides` has an item for each input. The outputs, which are dense, come after them.
  void set_tiling(ShapeView shape, std::vector<Shape> strides, const Shape& dense) {
    // A shorter row is not worth a call of each step, so several are gathered into a tile.
    constexpr int64_t long_row = 128;
    strides.push_back(dense);
    tiling_ = Tiling(Loops(shape, strides, axis_order(shape, dense)), Program::tile_size,
                     Program::tile_size, long_row);
  }

  // The outputs' axes lie as in the input that spans the most elements.
  void lay_out_strided(const Group& group) {
    const ShapeView shape = group.output().shape();
    std::vector<Shape> strides;
    size_t widest = 0;
    int64_t most = -1;
    for (size_t index = 0; index < group.inputs().size(); ++index) {
      const Value input = group.input(index);
      Layout layout = group.offered(index);
      if (layout.tag) layout = Layout::row_major(input.dtype(), input.shape());
      strides.push_back(broadcast_strides(input.shape(), layout.strides, shape.size()));
      const int64_t span =
          std::min(strided_span(shape, strides.back()), element_count(input.shape()));
      if (span > most) widest = index;
      most = std::max(most, span);
      inputs.push_back(std::move(layout));
    }
    const Shape dense = dense_strides(shape, axis_order(shape, strides[widest]));
    for (size_t index = 0; index < group.outputs().size(); ++index) {
      outputs.push_back({Layout::strided(group.output(index).dtype(), shape, dense)});
    }
    set_tiling(shape, std::move(strides), dense);
  }

  // If an input of the outputs' shape is channel-blocked, and the others can be read beside it.
  bool lay_out_blocked(const Group& group) {
    const ShapeView shape = group.output().shape();
    std::optional<Blocked> blocked;
    for (size_t index = 0; index < group.inputs().size() && !blocked; ++index) {
      const Layout offered = group.offered(index);
      if (is_blocked(offered) && same(group.input(index).shape(), shape)) {
        blocked.emplace(shape, offered);
      }
    }
    if (!blocked) return false;

    const int64_t block = blocked->block;
    std::vector<Layout> layouts;
    std::vector<Shape> strides;
    for (size_t index = 0; index < group.inputs().size(); ++index) {
      const Value input = group.input(index);
      const ShapeView own = input.shape();
      const Layout offered = group.offered(index);
      if (own.size() == shape.size() && own[1] == shape[1] &&
          (offered.tag || blocked->is_padded())) {
        const Shape extents = blocked_shape(own, block);
        layouts.push_back(Blocked(own, block).layout(input.dtype()));
        strides.push_back(broadcast_strides(extents, row_major_strides(extents), extents.size()));
        continue;
      }
      layouts.push_back(offered.tag ? Layout::row_major(input.dtype(), own) : offered);
      Shape& steps =
          strides.emplace_back(broadcast_strides(own, layouts.back().strides, shape.size()));
      const int64_t channel = steps[1];
      if (channel != 0 && blocked->is_padded()) return false;
      steps[1] = channel * block;
      steps.push_back(channel);
    }

    blocked_ = blocked;
    inputs = std::move(layouts);
    for (size_t index = 0; index < group.outputs().size(); ++index) {
      outputs.push_back({blocked->layout(group.output(index).dtype())});
    }
    const Shape extents = blocked_shape(shape, block);
    set_tiling(extents, std::move(strides), row_major_strides(extents));
    return true;
  }

  // An output may take the place of an input that no later step reads.
  void allow_overwriting(const Group& group) {
    const ShapeView shape = group.output().shape();
    for (size_t input = 0; input < places_.size(); ++input) {
      const Program::Port& read = program_.inputs()[input];
      const size_t place = places_[input];
      if (place >= 64 || !same(group.input(place).shape(), shape)) continue;
      for (size_t output = 0; output < outputs.size(); ++output) {
        if (read.step <= program_.outputs()[output].step &&
            group.input(place).dtype() == group.output(output).dtype() &&
            inputs[place].matches(outputs[output].layout, shape)) {
          outputs[output].overwrites |= uint64_t{1} << place;
          break;
        }
      }
    }
  }

  Program program_;
  std::vector<size_t> places_;  ///< in the group, of the program's inputs
  Tiling tiling_;
  std::optional<Blocked> blocked_;
  int workers_ = 1;
};

bool fits(const Graph& graph, const Node& first, const Node& next) {
  return is_elementwise(graph, next) &&
         same(graph.value(next.output()).shape(), graph.value(first.output()).shape());
}

std::vector<NodeId> fuse(const Graph& graph, NodeId first, std::span<const uint8_t> taken) {
  return gather_chain(graph, first, taken, fits);
}

}  // namespace

constinit const Family elementwise_family{is_elementwise, make_kernel<ElementwiseKernel>, fuse};

}  // namespace tenon::cpu
