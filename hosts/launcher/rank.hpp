// This process as one of those that share a command, under --communicator.
#pragma once

#include <tenon/trainer.hpp>

#include "common/arguments.hpp"

namespace tenon::launcher {

/// The failure of a job of several ranks, as rank 0 has it.
struct JobError : Error {
  JobError(const Error& cause, int64_t count) : Error(cause), ranks(count) {}
  int64_t ranks;
};

class Rank {
 public:
  /// Joins the other ranks, and leaves the log and the profile to the first. With --ranks it only
  /// stands in for the first of so many, for planning.
  Rank(const Arguments& arguments, RuntimeRef runtime);

  /// Whether it is the one that prints and writes, as a process on its own is.
  bool is_first() const { return communicator_->rank == 0; }
  /// The trainer must not outlive this.
  Trainer trainer_for(const Graph& model, const Dict& settings) const;

  /// A failure of `body` becomes that of every rank, and the first reports it.
  void perform(const std::function<void()>& body) const;

 private:
  Instance<tn_communicator> communicator_;  ///< of size 0 if there is none
};

}  // namespace tenon::launcher
