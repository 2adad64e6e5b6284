// MPI as a whole, which a process starts and ends once.
#pragma once

#include <mpi.h>

#include <memory>
#include <mutex>
#include <vector>

namespace tenon::mpi {

void check_mpi(int result, const char* action);

/// Starts MPI unless the program has, and then ends it when the process exits.
class Library {
 public:
  static Library& get();
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  /// To be held for every call of MPI, and of the functions below.
  std::mutex mutex;

  /// All ranks, apart from any other traffic.
  MPI_Comm open();
  /// Once every rank has said that it does the same. If one is never closed, MPI is not ended:
  /// that would wait for the lost ranks, whereas an exit makes mpirun end the job.
  void close(MPI_Comm world, bool is_idle);
  /// For memory that an unfinished request may still use.
  void keep(std::shared_ptr<const void> memory) { kept_.push_back(std::move(memory)); }

 private:
  Library();
  ~Library();

  bool is_ours_ = false;
  int open_count_ = 0;
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace tenon::mpi
