// Running a grid. A block's threads take turns on fibers, and one runs on until it has to wait, so
// it gets as far ahead of the others as the barriers allow. Every other launch goes through blocks
// and threads backwards: a kernel that depends on their order gives other bits the second time.
#include <array>
#include <boost/context/fiber.hpp>
#include <deque>
#include <vector>

#include "device_code.hpp"
#include "machine.hpp"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace tenon::emulation {
namespace {

namespace context = boost::context;

constexpr unsigned warp_size = 32;
constexpr unsigned most_threads = 1024;
constexpr size_t stack_bytes = 256 << 10;

/// Runs threads that have not started, one after another.
struct Worker {
  context::fiber itself, scheduler;
  unsigned thread = 0;
};

using Barrier = std::vector<Worker*>;

class BlockRunner {
 public:
  static BlockRunner& instance() {
    static auto* const only = new BlockRunner;  // its fibers never end
    return *only;
  }

  void run(const std::function<void()>& thread, bool is_backwards) {
    body_ = &thread;
    is_backwards_ = is_backwards;
    started_ = finished_ = 0;
    while (finished_ < blockDim.x) {
      demand(!ready_.empty() || started_ < blockDim.x, "every thread comes to every barrier");
      if (ready_.empty() && idle_.empty()) hire();
      Barrier& source = ready_.empty() ? idle_ : ready_;
      running_ = source.back();
      source.pop_back();
      threadIdx.x = running_->thread;
      running_->itself = std::move(running_->itself).resume();
    }
  }

  void meet_all() { arrive(block_barrier_, blockDim.x); }

  // A warp's words alternate between two places, so nobody overwrites one that is still to be read.
  // A mask that names fewer threads than there are never finds them all there.
  const uint64_t* meet_warp(unsigned mask, uint64_t word) {
    const unsigned thread = threadIdx.x;
    Warp& warp = warps_[thread / warp_size];
    auto& words = warp.words[warp.meetings % 2];
    words[thread % warp_size] = word;
    if (warp.barrier.size() + 1 == warp_size) ++warp.meetings;
    arrive(warp.barrier, mask == 0xffffffffU ? warp_size : 0);
    return words.data();
  }

 private:
  struct Warp {
    Barrier barrier;
    std::array<uint64_t, warp_size> words[2];
    unsigned meetings = 0;
  };

  void hire() {
    Worker& worker = workers_.emplace_back();
    worker.itself = context::fiber(std::allocator_arg, context::fixedsize_stack(stack_bytes),
                                   [this, &worker](context::fiber&& scheduler) -> context::fiber {
                                     worker.scheduler = std::move(scheduler);
                                     while (true) work(worker);
                                   });
    idle_.push_back(&worker);
  }

  void work(Worker& worker) {
    for (; started_ < blockDim.x; ++finished_) {
      threadIdx.x = worker.thread = is_backwards_ ? blockDim.x - 1 - started_ : started_;
      ++started_;
      (*body_)();
    }
    idle_.push_back(&worker);
    pause(worker);
  }

  void arrive(Barrier& barrier, unsigned expected) {
    barrier.push_back(running_);
    if (barrier.size() == expected) {
      ready_.insert(ready_.end(), barrier.begin(), barrier.end());
      barrier.clear();
    }
    pause(*running_);
  }

  static void pause(Worker& worker) { worker.scheduler = std::move(worker.scheduler).resume(); }

  const std::function<void()>* body_ = nullptr;
  bool is_backwards_ = false;
  unsigned started_ = 0, finished_ = 0;
  std::deque<Worker> workers_;
  Worker* running_ = nullptr;
  Barrier idle_, ready_, block_barrier_;
  std::array<Warp, most_threads / warp_size> warps_{};
};

void run_grid(dim3 grid, dim3 block, const std::function<void()>& thread) {
  static bool is_backwards = false;
  is_backwards = !is_backwards;
  gridDim = grid;
  blockDim = block;
  const uint64_t count = uint64_t{grid.x} * grid.y;
  for (uint64_t done = 0; done < count; ++done) {
    const uint64_t index = is_backwards ? count - 1 - done : done;
    blockIdx = {static_cast<unsigned>(index % grid.x), static_cast<unsigned>(index / grid.x), 0};
    BlockRunner::instance().run(thread, is_backwards);
  }
}

}  // namespace

cudaError_t launch_grid(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  return call("cudaLaunchKernelEx", cudaErrorInvalidConfiguration, [&] {
    const dim3 grid = config.gridDim, block = config.blockDim;
    demand(grid.x >= 1 && grid.x <= INT32_MAX && grid.y >= 1 && grid.y <= UINT16_MAX,
           "the grid is within the limits");
    demand(block.x >= 1 && block.x <= most_threads, "the block is within the limits");
    demand(grid.z == 1 && block.y == 1 && block.z == 1 && config.dynamicSmemBytes == 0,
           "it uses only what is emulated");
    give_kernel(config.stream, [=, thread = std::move(thread)] { run_grid(grid, block, thread); });
  });
}

const uint64_t* meet_warp(unsigned mask, uint64_t word) {
  return BlockRunner::instance().meet_warp(mask, word);
}

}  // namespace tenon::emulation

void __syncthreads() {
  tenon::emulation::BlockRunner::instance().meet_all();
}  // NOLINT(*-reserved-*)
