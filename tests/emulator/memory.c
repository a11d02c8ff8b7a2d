/* Device memory, and the threads that touch it.

   Blocks run one after another, and a block's threads take turns from one barrier to the next.
   Races are found all the same, because each element remembers who has touched it. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define MOST_THREADS 1024
#define STACK_BYTES (1 << 17)
#define ALLOCATIONS (1 << 16)

/* The kinds of access by the last thread, by others since the last barrier, by this block before
   that barrier, and by earlier blocks. */
typedef struct {
  u64 turn : 52, own : 3, phase : 3, block : 3, launch : 3;
} History;

typedef struct {
  char *host;
  u64 size;
  int device;
  History *histories[4]; /* for elements of 1, 2, 4 and 8 bytes */
} Allocation;

static Allocation allocations[ALLOCATIONS];

/* A turn is one thread's run up to a barrier. Each of the others is the first turn of its kind. */
static u64 turn, phase_turn, block_turn, launch_turn;
static u32 running_block, running_member;
static int running_device;

char fault[200];
u64 atomic_sums;
u32 block_size;
u64 permitted[32][2], permitted_count; /* if there are any, a launch may touch only these ranges */

static void *fail(const char *what, u64 address) {
  static u64 nowhere[4];
  if (!*fault)
    snprintf(fault, sizeof fault, "%s: thread %u of block %u, address %#lx", what, running_member,
             running_block, address);
  return nowhere;
}

static Allocation *allocation_of(u64 address) {
  return allocations + (address >> OFFSET_BITS) % ALLOCATIONS;
}

static char *host_of(u64 address, u64 size) {
  Allocation *allocation = allocation_of(address);
  u64 offset = address % SHARED;
  return allocation->host && offset + size <= allocation->size ? allocation->host + offset : NULL;
}

static void release(Allocation *allocation) {
  free(allocation->host);
  for (int n = 0; n < 4; n++) free(allocation->histories[n]);
  *allocation = (Allocation){0};
}

/* All ones is NaN, or -1. */
static void fill(Allocation *allocation, u64 size, int device) {
  *allocation = (Allocation){memset(malloc(size), 0xff, size), size, device};
}

static int is_permitted(u64 address, u64 size) {
  for (u64 n = 0; n < permitted_count; n++)
    if (permitted[n][0] <= address && address + size <= permitted[n][1]) return 1;
  return !permitted_count;
}

static History aged(History past, int is_shared) {
  if (past.turn == turn) return past;
  if (past.turn >= phase_turn)
    return (History){turn, 0, past.phase | past.own, past.block, past.launch};
  if (past.turn >= block_turn)
    return (History){turn, 0, 0, past.block | past.phase | past.own, past.launch};
  if (past.turn >= launch_turn && !is_shared)
    return (History){turn, 0, 0, 0, past.launch | past.block | past.phase | past.own};
  return (History){turn};
}

void *touch(u64 address, u32 size, u32 count, int kind) {
  Allocation *allocation = allocation_of(address);
  int is_shared = address >> OFFSET_BITS == 1, scale = __builtin_ctz(size);
  char *host = host_of(address, size * count);
  if (!host || !(is_shared || is_permitted(address, size * count)))
    return fail("out of bounds", address);
  if (address & (size * count - 1)) return fail("misaligned", address);
  if (!is_shared && allocation->device != running_device) return fail("another device", address);
  if (!allocation->histories[scale])
    allocation->histories[scale] = calloc(allocation->size >> scale, sizeof(History));
  for (u32 n = 0; n < count; n++) {
    History *history = allocation->histories[scale] + (address % SHARED >> scale) + n;
    History now = aged(*history, is_shared);
    if ((now.phase | now.launch) & (kind == WRITE ? ~0 : ~kind)) return fail("race", address);
    if (is_shared && kind != WRITE && !((now.own | now.block) & WRITE))
      return fail("unwritten shared memory", address);
    now.own |= kind;
    *history = now;
  }
  return host;
}

/* Threads that meet barriers each have a stack. `_longjmp` switches without a system call. */
static jmp_buf scheduler, paused[MOST_THREADS];
static const Kernel *running;
static void **running_parameters;
static int reached;

void barrier(int number) {
  reached = number;
  if (!_setjmp(paused[running_member])) _longjmp(scheduler, 1);
}

static void run_forever(void) {
  for (;;) {
    running->thread(running_parameters, running_block, running_member);
    barrier(0);
  }
}

/* Run a thread up to its next barrier and give that one's number, or 0 at the kernel's end. */
static int take_turn(u32 member, int is_new) {
  static char *stacks[MOST_THREADS];
  static ucontext_t start;
  turn++, running_member = member;
  if (!running->has_barriers) {
    running->thread(running_parameters, running_block, member);
    return 0;
  }
  if (_setjmp(scheduler)) return reached;
  if (!is_new) _longjmp(paused[member], 1);
  if (!stacks[member]) stacks[member] = malloc(STACK_BYTES);
  getcontext(&start);
  start.uc_stack = (stack_t){.ss_sp = stacks[member], .ss_size = STACK_BYTES};
  makecontext(&start, run_forever, 0);
  return setcontext(&start);
}

static void run_grid(const Kernel *kernel, void **parameters, u32 blocks, u32 threads, int device) {
  static u32 idle; /* threads that wait at the end of `run_forever` */
  running = kernel, running_parameters = parameters, running_device = device, block_size = threads;
  release(allocation_of(SHARED));
  fill(allocation_of(SHARED), kernel->shared_bytes, device);
  *fault = 0, launch_turn = turn + 1;
  for (running_block = 0; running_block < blocks && !*fault; running_block++) {
    block_turn = turn + 1;
    for (int first = -1; first && !*fault;) {
      phase_turn = turn + 1;
      for (u32 member = 0; member < threads; member++) {
        int number = take_turn(member, member >= idle);
        if (!member) first = number;
        if (number != first) fail("missed barrier", 0);
      }
      if (kernel->has_barriers && idle < threads) idle = threads;
    }
  }
  if (*fault) idle = 0;
}
