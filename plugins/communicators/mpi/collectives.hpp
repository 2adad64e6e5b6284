// Collectives that have been started, carried out one after another by polling.
#pragma once

#include <deque>
#include <tenon/dtype.hpp>
#include <tenon/memory.hpp>

#include "library.hpp"

namespace tenon::mpi {

/// They go a piece at a time through memory of their own. That bounds what MPI allocates, lets it
/// choose the algorithms that it lacks in place, and leaves the caller's buffer free after a
/// failure, although MPI cannot cancel a collective.
class Collectives {
 public:
  enum class Kind { sum, broadcast };

  explicit Collectives(MPI_Comm world);
  Collectives(const Collectives&) = delete;
  Collectives& operator=(const Collectives&) = delete;
  ~Collectives();

  void add(Kind kind, const tn_collective& collective);
  /// Whether a piece has finished.
  bool advance();
  void drop_all() { queue_.clear(); }

  bool empty() const { return queue_.empty(); }
  uint64_t finished_count() const { return finished_count_; }
  /// Whether MPI has no piece in hand.
  bool is_idle() const { return request_ == MPI_REQUEST_NULL; }

 private:
  struct Pending {
    Kind kind;
    DType dtype;
    int root;
    std::span<std::byte> rest;
  };
  struct Staging;

  void start_piece(const Pending& pending, size_t bytes);

  MPI_Comm world_;
  std::shared_ptr<Staging> staging_;
  std::deque<Pending> queue_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  uint64_t finished_count_ = 0;
};

}  // namespace tenon::mpi
