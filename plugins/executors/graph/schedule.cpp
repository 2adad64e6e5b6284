#include "schedule.hpp"

namespace tenon::planner {
namespace {

class Scheduler {
 public:
  Scheduler(const TaskGraph& graph, Hoisting hoisting)
      : graph_(graph),
        hoists_(hoisting == Hoisting::on),
        reads_(graph.tasks.size()),
        missing_(graph.tasks.size()),
        done_(graph.tasks.size()),
        readers_(graph.regions.size()),
        readers_left_(graph.regions.size()),
        updater_(graph.regions.size(), none) {
    for (TaskId id = 0; id < graph.tasks.size(); ++id) {
      if (hoists_ && graph.tasks[id].invariant) {
        schedule_.order.push_back(id);
        done_[id] = true;
      } else {
        note(id);
      }
    }
    schedule_.prologue = schedule_.order.size();
  }

  Schedule run() {
    for (TaskId id = 0; id < graph_.tasks.size(); ++id) candidates_.push_back(id);
    for (TaskId id = 0; id < graph_.tasks.size(); ++id) {
      if (done_[id]) continue;
      stage_ = graph_.tasks[id].stage;
      take(id);
      // Taking one may add others.
      for (size_t next = 0; next < candidates_.size(); ++next) {  // NOLINT(modernize-loop-convert)
        if (pays_now(candidates_[next])) take(candidates_[next]);
      }
      candidates_.clear();
    }
    return std::move(schedule_);
  }

 private:
  void note(TaskId id) {
    for (const Operand& input : graph_.tasks[id].inputs) {
      const Region& region = graph_.regions[input.region];
      std::vector<TaskId>& readers = readers_[input.region];
      if ((hoists_ && region.invariant) || (!readers.empty() && readers.back() == id)) continue;
      readers.push_back(id);
      ++readers_left_[input.region];
      reads_[id].push_back(input.region);
      missing_[id] += region.is_computed();
    }
    for (const RegionId output : graph_.tasks[id].outputs) {
      if (output != none && graph_.regions[output].replaces != none)
        updater_[graph_.regions[output].replaces] = id;
    }
  }

  bool pays_now(TaskId id) const {
    const Task& task = graph_.tasks[id];
    if (done_[id] || missing_[id] || task.stage != stage_ || task.kind == Task::Kind::observation)
      return false;
    uint64_t taken = 0;
    for (const RegionId output : task.outputs) {
      if (output == none) continue;
      const RegionId variable = graph_.regions[output].replaces;
      if (variable == none) {
        taken += graph_.regions[output].bytes;
      } else if (readers_left_[variable] >
                 static_cast<size_t>(std::count(reads_[id].begin(), reads_[id].end(), variable))) {
        return false;  // it could not be written in place yet
      }
    }
    uint64_t freed = TN_ALIGNMENT;  // a scalar is not worth waiting for
    for (const RegionId input : reads_[id]) {
      const Region& region = graph_.regions[input];
      if (region.is_computed() && !region.escapes() && readers_left_[input] == 1)
        freed += region.bytes;
    }
    return taken <= freed;
  }

  void take(TaskId id) {
    done_[id] = true;
    schedule_.order.push_back(id);
    for (const RegionId input : reads_[id]) {
      if (--readers_left_[input] > 1) continue;
      if (updater_[input] != none) candidates_.push_back(updater_[input]);
      for (const TaskId reader : readers_[input]) {
        if (!done_[reader]) candidates_.push_back(reader);
      }
    }
    for (const RegionId output : graph_.tasks[id].outputs) {
      if (output == none) continue;
      for (const TaskId reader : readers_[output]) {
        if (--missing_[reader] == 0) candidates_.push_back(reader);
      }
    }
  }

  const TaskGraph& graph_;
  const bool hoists_;
  // By task. What the prologue leaves does not count.
  std::vector<std::vector<RegionId>> reads_;
  std::vector<size_t> missing_;
  std::vector<bool> done_;
  // By region.
  std::vector<std::vector<TaskId>> readers_;
  std::vector<size_t> readers_left_;
  std::vector<TaskId> updater_;

  std::vector<TaskId> candidates_;
  uint32_t stage_ = 0;
  Schedule schedule_;
};

}  // namespace

Schedule make_schedule(const TaskGraph& graph, Hoisting hoisting) {
  return Scheduler(graph, hoisting).run();
}

std::vector<std::vector<size_t>> last_reads(const TaskGraph& graph, std::span<const TaskId> order) {
  std::vector<std::vector<size_t>> ends(order.size());
  std::vector<size_t> last(graph.regions.size(), 0);
  for (size_t at = order.size(); at-- > 0;) {
    const Task& task = graph.tasks[order[at]];
    for (const RegionId output : task.outputs)
      ends[at].push_back(output == none ? at : std::max(at, std::exchange(last[output], 0)));
    for (const Operand& input : task.inputs) last[input.region] = std::max(last[input.region], at);
  }
  return ends;
}

}  // namespace tenon::planner
