// random_uniform, with a block of the generator in each lane.
#include "common/philox.hpp"
#include "families.hpp"
#include "node_kernel.hpp"
#include "parallel.hpp"
#include "simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "random.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Left to the compiler's vectoriser, so that the generator is written only once.
HWY_FLATTEN void fill_blocks(uint64_t key, uint64_t counter, Range blocks, float* to) {
  for (int64_t block = blocks.begin; block < blocks.end; ++block) {
    const auto words = philox(key, block, counter);
    for (int word = 0; word < 4; ++word) to[4 * block + word] = unit_float(words[word]);
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

class RandomKernel final : public NodeKernel {
 public:
  RandomKernel(const Machine& machine, const Group& group)
      : NodeKernel(machine, group), count_(element_count(group.output().shape())) {}

  void launch(const Launch& launch) override {
    const auto* state = operand<uint64_t>(launch, 0);
    auto* result = launch.out<float>();
    const auto fill = TENON_FOR_ISA(machine_.isa, fill_blocks);
    const int64_t blocks = count_ / 4;
    parallel_for(machine_.workers(4 * count_), blocks,
                 [&](Range range, int) { fill(state[0], state[1], range, result); });
    const auto last = philox(state[0], blocks, state[1]);
    std::transform(last.begin(), last.begin() + count_ % 4, result + 4 * blocks, unit_float);
  }

 private:
  int64_t count_;
};

bool accepts(const Graph& /*graph*/, const Node& node) {
  return node.is("random_uniform") && node.attrs().only({"shape"});
}

}  // namespace

constinit const Family random_family{accepts, make_kernel<RandomKernel>};

}  // namespace tenon::cpu
#endif
