// CUDA, cuBLAS and NCCL calls that check their own results, or print their time in microseconds.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "sim/exec/shim/include/cublas_v2.h"
#include "sim/exec/shim/include/cuda_runtime.h"
#include "sim/exec/shim/include/nccl.h"
#include "sim/exec/shim/include/shmem.h"

#define CHECK(condition) check(condition, #condition, __LINE__)

namespace {

int me, n;
ncclComm_t world;
cudaStream_t stream;
const float one = 1, zero = 0;

void check(bool holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "rank %d, line %d: %s\n", me, line, condition);
  exit(1);
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* memory = nullptr;
  cudaMalloc(&memory, values.size() * sizeof(T));
  cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return memory;
}

template <class T>
std::vector<T> download(const T* memory, size_t count) {
  std::vector<T> values(count);
  cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost);
  return values;
}

template <class Body>
void launch(cudaStream_t in, double bytes, Body body) {
  const fabricast_kernel kernel{"body", [](void* self) { (*static_cast<Body*>(self))(); }, 0, bytes,
                                CUDA_R_32F};
  fabricast_launch_kernel(in, &kernel, &body, sizeof body);
}

void check_streams() {
  auto* x = upload<float>({1, 0, 0, 0});
  cudaStream_t other;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaEventCreate(&event);
  // Rank 0 comes late, long after the others' hosts have queued all this.
  launch(stream, me == 0 ? 1e10 : 0, [=] { x[0] = 2; });
  ncclAllReduce(x, x, 1, ncclFloat, ncclSum, world, stream);
  launch(stream, 0, [=] { x[1] = x[0]; });
  cudaEventRecord(event, stream);
  cudaStreamWaitEvent(other, event);
  launch(other, 0, [=] { x[2] = x[1] + 1; });
  launch(nullptr, 0, [=] { x[3] = x[1] + 2; });
  static bool called = false;
  cudaLaunchHostFunc(
      other, [](void*) { called = true; }, nullptr);
  CHECK(cudaEventQuery(event) == cudaErrorNotReady && !called && x[1] == 0);
  while (cudaStreamQuery(other) == cudaErrorNotReady) continue;
  CHECK(called &&
        download(x, 4) == (std::vector<float>{2.F * n, 2.F * n, 2.F * n + 1, 2.F * n + 2}));

  // The default stream does not wait for a non-blocking one.
  launch(other, 1e10, [] {});
  cudaMemsetAsync(x + 1, 0, 4, other);
  CHECK(download(x, 2)[1] == 2.F * n);
  cudaDeviceSynchronize();
  CHECK(download(x, 2)[1] == 0);
}

void check_collectives(ncclComm_t comm) {
  int self = 0;
  int size = 0;
  ncclCommUserRank(comm, &self);
  ncclCommCount(comm, &size);
  const int block = 3000;
  const int count = block * size;
  const int sum = size * (size - 1) / 2;
  std::vector<int> values(count);
  for (int i = 0; i < count; ++i) values[i] = 10 * self + i;
  int* from = upload(values);
  int* to = upload(values);
  const auto expect = [&](int length, auto formula) {
    const std::vector<int> got = download(to, length);
    for (int i = 0; i < length; ++i) CHECK(got[i] == formula(i));
    CHECK(download(from, count) == values);
  };
  ncclAllReduce(from, to, count, ncclInt, ncclAvg, comm, stream);
  expect(count, [&](int i) { return 5 * (size - 1) + i; });
  ncclReduce(from, self == size - 1 ? to : nullptr, count, ncclInt, ncclMin, size - 1, comm,
             stream);
  if (self == size - 1) expect(count, [&](int i) { return i; });
  ncclBroadcast(from, to, count, ncclInt, size / 2, comm, stream);
  expect(count, [&](int i) { return 10 * (size / 2) + i; });
  ncclAllGather(from, to, block, ncclInt, comm, stream);
  expect(count, [&](int i) { return 10 * (i / block) + i % block; });
  ncclReduceScatter(from, to, block, ncclInt, ncclSum, comm, stream);
  expect(block, [&](int i) { return 10 * sum + size * (self * block + i); });
  // The two calls of each of these groups run as one.
  ncclGroupStart();
  ncclAllReduce(from, to, 1, ncclInt, ncclSum, comm, stream);
  ncclAllReduce(from + 1, to + 1, count - 1, ncclInt, ncclSum, comm, stream);
  ncclGroupEnd();
  expect(count, [&](int i) { return 10 * sum + size * i; });
  ncclGroupStart();
  ncclAllGather(from, to, 1, ncclInt, comm, stream);
  ncclAllGather(from + 1, to + size, block - 1, ncclInt, comm, stream);
  ncclGroupEnd();
  expect(count, [&](int i) {
    return i < size ? 10 * i : 10 * ((i - size) / (block - 1)) + 1 + (i - size) % (block - 1);
  });
  ncclGroupStart();
  for (int peer = 0; peer < size; ++peer) {
    ncclRecv(to + peer * block, block, ncclInt, peer, comm, stream);
    ncclSend(from + peer * block, block, ncclInt, peer, comm, stream);
  }
  ncclGroupEnd();
  expect(count, [&](int i) { return 10 * (i / block) + self * block + i % block; });
}

void check_gemms(cublasHandle_t blas) {
  // Two products of a transposed 3 x 2 A, with a gap after each column, and a 3 x 2 B.
  const std::vector<float> a{1, 2, 3, 99, 4, 5, 6, 99, 0, 1, 0, 99, 2, 0, -1, 99};
  const std::vector<float> b{1, 0, 2, 0, 1, 1};
  const std::vector<float> both{7, 16, 5, 11, 0, 0, 1, -1};
  float* da = upload(a);
  float* db = upload(b);
  float* dc = upload(std::vector<float>(8, 5));
  cublasSgemmStridedBatched(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 3, &one, da, 4, 8, db, 3, 0,
                            &zero, dc, 2, 4, 2);
  CHECK(download(dc, 8) == both);
  cublasSgemmBatched(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 3, &one, upload<float*>({da + 8, da}), 4,
                     upload<float*>({db, db}), 3, &one, upload<float*>({dc, dc + 4}), 2, 2);
  CHECK(download(dc, 8) == (std::vector<float>{7, 16, 6, 10, 7, 16, 6, 10}));
  auto* x = upload<double>({3, 4, 1});
  const double alpha = 2;
  const double beta = -1;
  cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, 1, 1, 2, &alpha, x, 1, x, 1, &beta, x + 2, 1);
  CHECK(download(x, 3)[2] == 49);
  const uint16_t* halves = upload<uint16_t>({0x3e00, 0x4000});  // 1.5 and 2
  cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 2, &one, halves, CUDA_R_16F, 1, halves,
               CUDA_R_16F, 2, &zero, dc, CUDA_R_32F, 1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  CHECK(download(dc, 1)[0] == 6.25F);
}

void print_time(const std::string& what, size_t size, cublasHandle_t blas) {
  const int repeats = 4;
  const int side = static_cast<int>(size);
  const size_t bytes = what == "gemm" ? 4 * size * size : size;
  float* x = nullptr;
  float* y = nullptr;
  float* pinned = nullptr;
  cudaMalloc(&x, bytes), cudaMalloc(&y, bytes), cudaMallocHost(&pinned, bytes);
  cudaEvent_t start;
  cudaEvent_t end;
  cudaEventCreate(&start), cudaEventCreate(&end);
  // The host gets ahead meanwhile, so that only the GPU's time counts.
  launch(stream, 1e10, [] {});
  cudaEventRecord(start, stream);
  for (int i = 0; i < repeats; ++i) {
    ncclGroupStart();
    if (what == "allreduce") ncclAllReduce(x, y, size / 4, ncclFloat, ncclSum, world, stream);
    for (size_t part = 0; what == "buckets" && part < 8; ++part)
      ncclAllReduce(x + part * size / 32, y + part * size / 32, size / 32, ncclFloat, ncclSum,
                    world, stream);
    if (what == "allgather") ncclAllGather(x, y, size / 4 / n, ncclFloat, world, stream);
    if (what == "sendrecv") {
      ncclSend(x, size, ncclChar, (me + 1) % n, world, stream);
      ncclRecv(y, size, ncclChar, (me + n - 1) % n, world, stream);
    }
    if (what == "gather") ncclSend(x, size / n, ncclChar, 0, world, stream);
    if (what == "scatter") ncclRecv(y, size / n, ncclChar, 0, world, stream);
    for (int peer = 0; me == 0 && peer < n; ++peer) {
      if (what == "gather")
        ncclRecv(y + peer * (size / 4 / n), size / n, ncclChar, peer, world, stream);
      if (what == "scatter")
        ncclSend(x + peer * (size / 4 / n), size / n, ncclChar, peer, world, stream);
    }
    for (int peer = 0; what == "alltoall" && peer < n; ++peer) {
      ncclSend(x + peer * (size / 4 / n), size / n, ncclChar, peer, world, stream);
      ncclRecv(y + peer * (size / 4 / n), size / n, ncclChar, peer, world, stream);
    }
    ncclGroupEnd();
    if (what == "gemm")
      cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, x, side, x, side, &zero,
                  y, side);
    if (what == "copy") cudaMemcpyAsync(x, pinned, size, cudaMemcpyDefault, stream);
    if (what == "kernel") launch(stream, static_cast<double>(size) * 1e3, [] {});
  }
  cudaEventRecord(end, stream);
  cudaEventSynchronize(end);
  float milliseconds = 0;
  cudaEventElapsedTime(&milliseconds, start, end);
  printf("%f\n", 1e3 * milliseconds / repeats);
}

void misuse(const std::string& act, cublasHandle_t blas) {
  auto* x = upload<float>({1, 2, 3, 4});
  float on_host = 0;
  if (act == "host") ncclAllReduce(&on_host, x, 1, ncclFloat, ncclSum, world, stream);
  if (act == "short") ncclAllGather(x, x, 4, ncclFloat, world, stream);
  if (act == "alone" && me == 0) ncclAllReduce(x, x, 1, ncclFloat, ncclSum, world, stream);
  if (act == "ungrouped") {
    ncclSend(x, 1, ncclFloat, 1 - me, world, stream);
    ncclRecv(x, 1, ncclFloat, 1 - me, world, stream);
  }
  if (act == "leading")
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, x, 1, x, 2, &zero, x, 2);
  if (act == "leave") {
    // Work that is still queued at a rank's exit is finished first.
    launch(stream, me == 0 ? 1e10 : 0, [] {});
    ncclAllReduce(x, x, 1, ncclFloat, ncclSum, world, stream);
    launch(stream, 0, [=] { printf("%g\n", x[0]); });
    return;
  }
  if (act == "nested") launch(stream, 0, [] { cudaDeviceSynchronize(); });
  if (act == "crash") launch(stream, 0, [] { abort(); });
  cudaStreamSynchronize(stream);
}

}  // namespace

int main(int argc, char** argv) {
  shmem_init();
  me = shmem_my_pe(), n = shmem_n_pes();
  int devices = 1;
  if (cudaGetDeviceCount(&devices) == cudaSuccess) cudaSetDevice(me % devices);
  CHECK(cudaSetDevice(devices) != cudaSuccess);
  static ncclUniqueId id;
  if (me == 0) ncclGetUniqueId(&id);
  shmem_broadcastmem(SHMEM_TEAM_WORLD, &id, &id, sizeof id, 0);
  ncclCommInitRank(&world, n, id, me);
  cudaStreamCreate(&stream);
  cublasHandle_t blas;
  cublasCreate(&blas);
  cublasSetStream(blas, stream);

  if (argc > 2) {
    print_time(argv[1], atol(argv[2]), blas);
  } else if (!strcmp(argv[1], "all")) {
    check_streams(), check_collectives(world), check_gemms(blas);
    ncclComm_t part;
    ncclCommSplit(world, me == 1 ? NCCL_SPLIT_NOCOLOR : me % 2, -me, &part, nullptr);
    CHECK((part == nullptr) == (me == 1));
    int place = 0;
    if (part != nullptr) check_collectives(part), ncclCommUserRank(part, &place);
    CHECK(me == 1 || place == (n - 1 - me) / 2);
    printf("ok of %d\n", devices);
  } else {
    misuse(argv[1], blas);
  }
  shmem_finalize();
}
