find_package(MPI 3.0 QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(STATUS "MPI was not found, so the communicator mpi is left out")
  return()
endif()

tenon_add_bundled_plugin(communicator_mpi
  SOURCES collectives.cpp farewells.cpp library.cpp plugin.cpp
  PROVIDES communicator:mpi
  LIBRARIES MPI::MPI_C Threads::Threads)
target_compile_definitions(communicator_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
