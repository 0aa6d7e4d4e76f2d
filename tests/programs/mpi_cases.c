/* Does the one thing that its argument names. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add(void* in, void* inout, int* count, MPI_Datatype* type) {
  MPI_Reduce_local(in, inout, *count, *type, MPI_SUM);
}

static void give_up(void* in, void* inout, int* count, MPI_Datatype* type) { MPI_Abort(MPI_COMM_WORLD, 1); }

int main(int argc, char** argv) {
  static float data[1 << 18];
  MPI_Win window;
  MPI_Op op = MPI_SUM;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (!strcmp(argv[1], "port")) MPI_Close_port("x");
  if (!strcmp(argv[1], "peer")) MPI_Send(data, 1, MPI_FLOAT, 9, 0, MPI_COMM_WORLD);
  if (!strcmp(argv[1], "range")) {
    MPI_Win_create(data, 16, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(data, 1, MPI_FLOAT, 0, 4, 1, MPI_FLOAT, window);
  }
  if (!strcmp(argv[1], "strided")) { /* Prints the time of a put of as many blocks as the next argument says. */
    const int blocks = atoi(argv[2]);
    MPI_Datatype spaced;
    MPI_Type_vector(blocks, 1, 2, MPI_SHORT, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Win_create(data, sizeof data, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    const double start = MPI_Wtime();
    if (rank == 0) MPI_Put(data, blocks, MPI_SHORT, 1, 0, 1, spaced, window);
    if (rank == 0) printf("%g\n", MPI_Wtime() - start);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
  }
  if (!strcmp(argv[1], "abort")) {
    MPI_Op_create(give_up, 1, &op);
    MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_FLOAT, op, MPI_COMM_WORLD);
  }
  if (!strcmp(argv[1], "counts"))
    MPI_Gatherv(data, 1 + rank, MPI_FLOAT, data + 8, (int[]){1, 1}, (int[]){0, 1}, MPI_FLOAT, 0, MPI_COMM_WORLD);
  if (!strcmp(argv[1], "roomy")) {
    float own = 5 + rank, all[] = {1, 2, 3, 4};
    MPI_Gatherv(&own, 1, MPI_FLOAT, all, (int[]){2, 2}, (int[]){0, 2}, MPI_FLOAT, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%g %g %g %g\n", all[0], all[1], all[2], all[3]);
  }
  if (!strcmp(argv[1], "allreduce")) { /* Of 1 MiB, in the way that the next argument names. */
    const int shorts = !strcmp(argv[2], "short");
    if (!strcmp(argv[2], "user")) MPI_Op_create(add, 1, &op);
    const double start = MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, data, 1 << (18 + shorts), shorts ? MPI_SHORT : MPI_FLOAT, op, MPI_COMM_WORLD);
    printf("%.3f\n", (MPI_Wtime() - start) * 1e6);
  }
  if (!strcmp(argv[1], "file")) { /* Prints the times in which all ranks write and then read 16 MiB each. */
    static char bytes[1 << 24];
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    const double start = MPI_Wtime();
    MPI_File_write_at_all(file, rank * sizeof bytes, bytes, sizeof bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    const double written = MPI_Wtime();
    MPI_File_read_at_all(file, rank * sizeof bytes, bytes, sizeof bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    if (rank == 0) printf("%g %g\n", written - start, MPI_Wtime() - written);
    MPI_File_close(&file);
  }
  return MPI_Finalize();
}
