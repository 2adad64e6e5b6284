// Collectives that have been started, carried out one after another by polling.
#pragma once

#include <deque>
#include <tenon/dtype.hpp>
#include <tenon/memory.hpp>

#include "library.hpp"

namespace tenon::mpi {

/// They go a piece at a time through memory of their own. That bounds what MPI allocates, and
/// leaves the caller's buffer free after a failure, although MPI cannot cancel a collective.
///
/// Each rank sums a share of a piece, in the order of the ranks, and hands it to all. So the work
/// is even and the bits are fixed, neither of which MPI_Iallreduce promises.
class Collectives {
 public:
  enum class Kind { sum, broadcast };

  Collectives(MPI_Comm world, int rank, int size);
  Collectives(const Collectives&) = delete;
  Collectives& operator=(const Collectives&) = delete;
  ~Collectives();

  void add(Kind kind, const tn_collective& collective);
  /// Whether it got any further.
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

  /// The bytes that each rank sums of a piece, which is padded to make them equal.
  size_t share_of(size_t bytes) const;
  void start_piece(const Pending& pending, size_t bytes);
  void sum_own_share(DType dtype, size_t share);

  MPI_Comm world_;
  size_t rank_;
  size_t size_;
  std::shared_ptr<Staging> staging_;
  std::deque<Pending> queue_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  bool is_scattering_ = false;  ///< the request is the first of a sum's two
  uint64_t finished_count_ = 0;
};

}  // namespace tenon::mpi
