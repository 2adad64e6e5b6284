// A rank that leaves tells all others, and why. MPI itself would let them wait for ever.
#pragma once

#include <optional>
#include <tenon/error.hpp>

#include "library.hpp"

namespace tenon::mpi {

class Farewells {
 public:
  Farewells(MPI_Comm world, int rank, int size) : world_(world), rank_(rank), size_(size) {}
  Farewells(const Farewells&) = delete;
  Farewells& operator=(const Farewells&) = delete;
  ~Farewells();

  /// Once. `finished` is the number of collectives that this rank has seen through.
  void say(uint64_t finished, const std::optional<Error>& cause);
  bool has_said() const { return own_ != nullptr; }

  /// Takes in those that have come.
  void listen();
  /// Why the collective of this number, from 0, will never finish; or nothing.
  std::optional<Error> obstacle_to(uint64_t collective) const;
  /// The first cause that another rank gave.
  const std::optional<Error>& cause() const { return cause_; }
  bool has_heard_first_rank() const { return has_heard_first_rank_; }
  /// Whether all have been said and heard.
  bool are_over();

 private:
  struct Message {
    uint64_t finished;
    tn_code code;     ///< 0 for no cause
    char text[2036];  ///< small enough to be sent without an answer
  };

  MPI_Comm world_;
  int rank_;
  int size_;
  std::shared_ptr<Message> own_;
  std::vector<MPI_Request> sends_;
  int heard_count_ = 0;
  bool has_heard_first_rank_ = false;
  std::optional<Error> cause_;
  // Of the rank that left after the fewest collectives.
  int earliest_rank_ = 0;
  uint64_t earliest_finished_ = UINT64_MAX;
};

}  // namespace tenon::mpi
