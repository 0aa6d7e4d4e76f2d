/* Does what its argument names: keeps time in some way, or goes wrong on rank 1. */
#define _GNU_SOURCE
#include <fabricast_program.h>
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static const char* act;
static int rank;

static int is(const char* name) { return strcmp(act, name) == 0; }

static double seconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void clocks(void) {
  struct timeval before, after;
  const double wtime = MPI_Wtime(), monotonic = seconds(CLOCK_MONOTONIC);
  gettimeofday(&before, NULL);
  sleep(100);
  usleep(250000);
  fabricast_compute(0.5);
  gettimeofday(&after, NULL);
  printf("%.3f %.3f %.3f\n", MPI_Wtime() - wtime, seconds(CLOCK_MONOTONIC) - monotonic,
         (double)(after.tv_sec - before.tv_sec) + (double)(after.tv_usec - before.tv_usec) * 1e-6);
}

static struct timespec after_ms(clockid_t clock, long ms) {
  struct timespec time;
  clock_gettime(clock, &time);
  const long ns = time.tv_nsec + ms * 1000000;
  return (struct timespec){time.tv_sec + ns / 1000000000, ns % 1000000000};
}

/* Each of these eight waits ends at its deadline, 2 ms away. Prints how long they took together. */
static void* time_out(void* unused) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t plain = PTHREAD_COND_INITIALIZER, steady;
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(&steady, &attributes);
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  mtx_t c_mutex;
  cnd_t c_condition;
  mtx_init(&c_mutex, mtx_timed);
  cnd_init(&c_condition);
  pthread_mutex_lock(&mutex);
  mtx_lock(&c_mutex);
  struct timespec start, end;
  timespec_get(&start, TIME_UTC);
#define SOON(clock) (end = after_ms(clock, 2), &end)
  pthread_cond_timedwait(&plain, &mutex, SOON(CLOCK_REALTIME));
  pthread_cond_timedwait(&steady, &mutex, SOON(CLOCK_MONOTONIC));
  pthread_cond_clockwait(&plain, &mutex, CLOCK_MONOTONIC, SOON(CLOCK_MONOTONIC));
  pthread_mutex_timedlock(&mutex, SOON(CLOCK_REALTIME));
  sem_timedwait(&semaphore, SOON(CLOCK_REALTIME));
  cnd_timedwait(&c_condition, &c_mutex, SOON(CLOCK_REALTIME));
  mtx_timedlock(&c_mutex, SOON(CLOCK_REALTIME));
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, SOON(CLOCK_MONOTONIC), NULL);
  timespec_get(&end, TIME_UTC);
  printf("%.4f ", (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9);
  return unused;
}

static void* post_later(void* semaphore) {
  usleep(20000);
  sem_post(semaphore);
  return NULL;
}

/* Waits time out in this thread and in another. Then one must last until a third thread ends it. */
static void deadlines(void) {
  pthread_t thread;
  time_out(NULL);
  pthread_create(&thread, NULL, time_out, NULL);
  pthread_join(thread, NULL);
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  pthread_create(&thread, NULL, post_later, &semaphore);
  const struct timespec end = after_ms(CLOCK_MONOTONIC, 60000);
  printf("%d\n", sem_clockwait(&semaphore, CLOCK_MONOTONIC, &end));
  pthread_join(thread, NULL);
}

/* Prints the simulated time that 0.1 s of the process's CPU time took. */
static void burn(void) {
  const double start = MPI_Wtime(), cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
  while (seconds(CLOCK_PROCESS_CPUTIME_ID) < cpu + 0.1) continue;
  printf("%.4f\n", MPI_Wtime() - start);
}

/* Prints the simulated time of many short bursts over their CPU time. Each ends in a call. */
static void bursts(int reads_clock) {
  volatile double x = 1;
  MPI_Request none = MPI_REQUEST_NULL;
  const double start = MPI_Wtime(), cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
  for (int burst = 0; burst < 20000; ++burst) {
    for (int i = 0; i < 300; ++i) x = x * 0.999 + 1;
    reads_clock ? MPI_Wtime() : MPI_Wait(&none, MPI_STATUS_IGNORE);
  }
  printf("%.3f\n", (MPI_Wtime() - start) / (seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu));
}

static void poll_for_message(void) {
  int word = 7, done = 0;
  if (rank == 0) {
    fabricast_compute(0.01);
    if (is("poll")) MPI_Send(&word, 1, MPI_INT, 1, 5, MPI_COMM_WORLD);
    return;
  }
  MPI_Request request;
  MPI_Irecv(&word, 1, MPI_INT, 0, 5, MPI_COMM_WORLD, &request);
  while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  printf("%.6f\n", MPI_Wtime());
}

/* Rank 1 reads from rank 0, which goes on to MPI_Finalize without freeing the window. */
static void leave_window_open(void) {
  static int shown = 42;
  int found = 0;
  MPI_Win window;
  MPI_Win_create(&shown, sizeof shown, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  if (rank != 1) return;
  sleep(1);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  MPI_Get(&found, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_unlock(0, window);
  printf("%d\n", found);
}

/* The child lives for as long as the simulator does. */
static void leave_a_child(void) {
  const pid_t simulator = getppid();
  if (fork() != 0) return;
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
  while (kill(simulator, 0) == 0) usleep(10000);
  _exit(0);
}

static void go_wrong(void) {
  int word = 0;
  if (is("crash")) raise(SIGSEGV);
  if (is("abort")) MPI_Abort(MPI_COMM_WORLD, 9);
  if (is("exit")) exit(0);
  if (is("deadlock")) MPI_Recv(&word, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (is("wild")) MPI_Send((void*)64, 2049, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  act = argv[1];
  if (is("hang")) printf("%d\n", (int)getpid());
  MPI_Barrier(MPI_COMM_WORLD);
  while (is("hang")) pause();  // Every rank, or some would end before the test looks.
  if (is("clocks")) clocks();
  if (is("deadlines")) deadlines();
  if (is("open-window")) leave_window_open();
  if (is("child")) leave_a_child();
  if (is("burn")) burn();
  if (is("bursts") || is("watched-bursts")) bursts(is("watched-bursts"));
  if (is("poll") || is("poll-for-ever")) poll_for_message();
  if (is("sum")) {
    long sum = rank;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%ld\n", sum);
  }
  if (rank == 1) go_wrong();
  MPI_Finalize();
  return is("fail") && rank == 1 ? 4 : 0;
}
