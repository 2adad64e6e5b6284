// One launch or copy that is yet to run, and how an op becomes such jobs.
#pragma once

#include "store.hpp"

namespace tenon::eager {

/// What held when an op was issued.
struct Occasion {
  const char* label = nullptr;
  ThreadId thread = 0;
  tn_workspace* workspace = nullptr;  ///< open until the op has run
  bool records = false;
};

struct Job {
  struct Input {
    Held storage;
    uint64_t offset;
  };
  struct Output {
    Held storage;  ///< empty for a view, and for one that is not wanted again
    // While it is launched.
    Buffer buffer{};
    Storage* overwritten = nullptr;
  };

  Job(RecipePtr what, const Occasion& occasion);
  /// The same op once more.
  Job(const Record& record, ThreadId asker);
  Job(Job&&) = default;
  Job& operator=(Job&&) = delete;
  ~Job() {
    if (is_locked) count_locks(-1);
  }

  /// Until the job goes, no operand is evicted.
  void lock() {
    if (!std::exchange(is_locked, true)) count_locks(1);
  }

  RecipePtr recipe;
  std::string label;
  ThreadId thread;
  tn_workspace* workspace = nullptr;
  bool records = false;
  bool is_repeat = false;
  bool is_locked = false;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  Buffer scratch;

 private:
  void count_locks(int change);
};

using Jobs = std::vector<Job>;

/// Appends the jobs of an op, and sets its outputs. `inputs` is used up.
void add_op(Jobs& jobs, const RecipePtr& recipe, std::span<Value> inputs, std::span<Value> outputs,
            const Occasion& occasion, Store& store);

/// Appends the route's jobs, and gives the value at its end, which is in ordinary memory.
Value add_route(Jobs& jobs, const Route& route, Value value, const Occasion& occasion);

}  // namespace tenon::eager
