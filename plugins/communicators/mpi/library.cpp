#include "library.hpp"

#include <tenon/error.hpp>

namespace tenon::mpi {
namespace {

bool has_ended() {
  int ended = 0;
  MPI_Finalized(&ended);
  return ended != 0;
}

}  // namespace

void check_mpi(int result, const char* action) {
  if (result == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(result, text, &length);
  fail(TN_IO, "MPI cannot ", action, ": ", text);
}

Library& Library::get() {
  static Library library;
  return library;
}

Library::Library() {
  int has_started = 0;
  MPI_Initialized(&has_started);
  if (has_started) return;
  int level = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level), "start");
  is_ours_ = true;
}

Library::~Library() {
  if (is_ours_ && open_count_ == 0 && !has_ended()) MPI_Finalize();
}

MPI_Comm Library::open() {
  require(!has_ended(), "the program has already ended MPI");
  int level = 0;
  MPI_Query_thread(&level);
  if (level < MPI_THREAD_SERIALIZED)
    fail(TN_UNSUPPORTED, "the communicator mpi needs MPI started with MPI_THREAD_SERIALIZED");
  MPI_Comm world = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &world), "join the ranks");
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  ++open_count_;
  return world;
}

void Library::close(MPI_Comm world, bool is_idle) {
  if (is_idle) MPI_Comm_free(&world);
  --open_count_;
}

}  // namespace tenon::mpi
