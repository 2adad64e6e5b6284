// A graph made ready for one set of input shapes, and the replay of it.
#pragma once

#include <optional>
#include <tenon/graph.hpp>

#include "profile.hpp"
#include "storage.hpp"

namespace tenon::planner {

/// What the plans of one executor share.
struct Resources {
  explicit Resources(RuntimeRef owner);

  RuntimeRef runtime;
  Backends backends;
  // By device.
  std::vector<Stream> streams;
  std::vector<Buffer> arenas;
  std::optional<Profile> profile;
};

class Plan {
 public:
  Plan(const Graph& graph, std::span<const Tensor> inputs, Resources& resources);

  bool accepts(std::span<const Tensor> inputs) const;
  /// As tn_program.plan has it.
  const Dict& report() const { return report_; }
  void run(const tn_run& run);

 private:
  /// Where a block lies in this run.
  struct Binding {
    tn_buffer* buffer = nullptr;
    uint64_t offset = 0;  ///< in the buffer
    tn_address address{};
  };

  void report_memory();
  void grow_arenas();
  void bind(const tn_run& run);
  void bind(BlockId block, tn_buffer* buffer, uint64_t offset);
  Tensor outside_tensor(RegionId id, const tn_run& run) const;
  uint64_t invariant_version() const;
  void run_steps(const tn_run& run);
  void run_step(const Step& step, const tn_run& run);
  void launch(const Task& task, const Step& step);
  void copy(DeviceId device, Slot to, Slot from, uint64_t bytes) const;
  void observe(const Task& task, const Step& step, const tn_run& run) const;
  void finish_streams() const;

  Resources& resources_;
  std::string source_;
  Tensors inputs_;  ///< placeholders
  TaskGraph graph_;
  size_t prologue_ = 0;
  Storage storage_;
  Dict report_;

  std::vector<Binding> bindings_;
  std::vector<Buffer> kept_;
  std::optional<uint64_t> prologue_version_;
  Tensors held_;  ///< during a run
  std::vector<tn_address> addresses_;
};

}  // namespace tenon::planner
