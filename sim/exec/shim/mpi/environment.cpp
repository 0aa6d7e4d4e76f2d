// The start and the end, the clock, and what a program may ask about its surroundings.
#include <pthread.h>

#include <algorithm>
#include <cstdlib>

#include "sim/exec/shim/abi/dialect.hpp"
#include "sim/exec/shim/mpi/task.hpp"
#include "sim/exec/shim/mpi/window.hpp"

namespace fabricast::client::mpi {
namespace {

struct Threading {
  int level = MPI_THREAD_SINGLE;
  pthread_t main{};
};

void initialise(const char* name, int thread_level) {
  const Entry entry(public_name(name));
  if (stage() != Stage::fresh) fail("it has called MPI_Init before");
  stage() = Stage::running;
  ++shared_page().open_libraries;
  lasting<Threading>() = {std::min(thread_level, MPI_THREAD_SERIALIZED), pthread_self()};
}

/// MPI_UNWEIGHTED and MPI_WEIGHTS_EMPTY need only differ from all other arrays.
int no_weights = 0;
int empty_weights = 0;

}  // namespace

extern "C" {

// NOLINTBEGIN(readability-identifier-naming): names of the ABI
extern int* const MPI_UNWEIGHTED = &no_weights;
extern int* const MPI_WEIGHTS_EMPTY = &empty_weights;
// NOLINTEND(readability-identifier-naming)

int MPI_Init(int* /*count*/, char*** /*arguments*/) {
  initialise(__func__, MPI_THREAD_SINGLE);
  return MPI_SUCCESS;
}

int MPI_Init_thread(int* /*count*/, char*** /*arguments*/, int wanted, int* provided) {
  initialise(__func__, wanted);
  *provided = lasting<Threading>().level;
  return MPI_SUCCESS;
}

int MPI_Finalize() {
  return call(__func__, [] {
    for (const MPI_Comm comm : {MPI_COMM_SELF, MPI_COMM_WORLD})
      delete_attributes(comm, comms()[comm]);
    for (const BasicType& type : basic_types())
      delete_attributes(type.handle, datatypes()[type.handle]);
    finish_background_tasks();
    wait_for_open_windows();
    stage() = Stage::finalised;
    --shared_page().open_libraries;
    call_simulator(wire::CatchUp{});
  });
}

int MPI_Abort(MPI_Comm /*comm*/, int code) {
  const Entry entry(public_name(__func__));
  fail("it aborts with code " + std::to_string(code));
}

int MPI_Initialized(int* flag) {
  return anytime(__func__, [&] { *flag = stage() != Stage::fresh; });
}

int MPI_Finalized(int* flag) {
  return anytime(__func__, [&] { *flag = stage() == Stage::finalised; });
}

int MPI_Query_thread(int* level) {
  return query(__func__, [&] { *level = lasting<Threading>().level; });
}

int MPI_Is_thread_main(int* flag) {
  return query(__func__,
               [&] { *flag = pthread_equal(lasting<Threading>().main, pthread_self()) != 0; });
}

double MPI_Wtime() { return static_cast<double>(now()) * 1e-12; }
double MPI_Wtick() { return 1e-9; }

int MPI_Get_version(int* version, int* subversion) {
  *version = MPI_VERSION;
  *subversion = MPI_SUBVERSION;
  return MPI_SUCCESS;
}

int MPI_Get_library_version(char* text, int* length) {
  *length = copy_text(abi::links_open_mpi() ? "Fabricast, with the ABI of Open MPI"
                                            : "Fabricast, with the ABI of MPICH " MPICH_VERSION,
                      text, MPI_MAX_LIBRARY_VERSION_STRING);
  return MPI_SUCCESS;
}

int MPI_Get_processor_name(char* name, int* length) {
  return query(__func__, [&] { *length = copy_text(node_name(), name, MPI_MAX_PROCESSOR_NAME); });
}

int MPI_Alloc_mem(MPI_Aint size, MPI_Info /*hints*/, void* start) {
  return query(__func__, [&] {
    require(size >= 0, MPI_ERR_ARG, "its size is negative");
    constexpr std::size_t cache_line = 64;
    require(posix_memalign(static_cast<void**>(start), cache_line, size) == 0, MPI_ERR_NO_MEM,
            "the rank has run out of memory");
  });
}

int MPI_Free_mem(void* start) {
  return query(__func__, [&] { std::free(start); });
}

/// The standard has it do nothing: it is there for a profiler to replace.
int MPI_Pcontrol(int /*level*/, ...) { return MPI_SUCCESS; }

int MPIX_GPU_query_support(int kind, int* supported) {
  return anytime(__func__, [&] { *supported = kind == MPIX_GPU_SUPPORT_CUDA; });
}

int MPIX_Query_cuda_support() { return 1; }
int MPIX_Query_hip_support() { return 0; }
int MPIX_Query_ze_support() { return 0; }

}  // extern "C"

}  // namespace fabricast::client::mpi
