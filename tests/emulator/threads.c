/* Blocks run one after another, and a block's warps take turns from one barrier to the next.

   A thread runs until it must wait for others. In a trace it also waits at each access and loop,
   and the lanes that are furthest behind go first, so that a warp keeps in step as on a GPU. */
#include <setjmp.h>
#include <ucontext.h>

#define MOST_THREADS 1024
#define STACK_BYTES (1 << 17)

enum { AT_END, AT_BARRIER, AT_MEETING, AT_STEP };

/* Threads that wait each have a stack. `_longjmp` switches without a system call. */
typedef struct {
  int reason, site;
  Access access;
  char *stack;
  int has_started;
} Thread;

static Thread threads[MOST_THREADS];
static jmp_buf scheduler, paused[MOST_THREADS];
static const Kernel *running;
static void **running_parameters;
static u64 meetings, traced_accesses;

static void wait_at(int reason, int site, Access access) {
  Thread *me = threads + running_member;
  me->reason = reason, me->site = site, me->access = access;
  if (!_setjmp(paused[running_member])) _longjmp(scheduler, 1);
}

void barrier(int site) { wait_at(AT_BARRIER, site, (Access){0}); }

void keep_in_step(int site) {
  if (trace_length) wait_at(AT_STEP, 2 * site, (Access){0});
}

/* Wait for the whole warp. Unlike a barrier, that orders no memory. */
static void meet(int site) { wait_at(AT_MEETING, site, (Access){0}); }

void *touch(int site, u64 address, u32 size, u32 count, int kind) {
  if (trace_length) { /* an asynchronous copy has two accesses, one of each space */
    traced_accesses++;
    wait_at(AT_STEP, 2 * site + IS_SHARED(address), (Access){address, size * count, kind});
  }
  return checked(address, size, count, kind);
}

static void run_forever(void) {
  for (;;) {
    running->thread(running_parameters, running_block, running_member);
    wait_at(AT_END, 0, (Access){0});
  }
}

/* Run a thread until it next waits. */
static void advance(u32 member) {
  static ucontext_t start;
  Thread *me = threads + member;
  running_member = member, turn = phase_turn + member;
  if (!running->waits && !trace_length) {
    running->thread(running_parameters, running_block, member);
    me->reason = AT_END, me->site = 0;
    return;
  }
  if (_setjmp(scheduler)) return;
  if (me->has_started) _longjmp(paused[member], 1);
  if (!me->stack) me->stack = malloc(STACK_BYTES);
  me->has_started = 1;
  getcontext(&start);
  start.uc_stack = (stack_t){.ss_sp = me->stack, .ss_size = STACK_BYTES};
  makecontext(&start, run_forever, 0);
  setcontext(&start);
}

/* The wait that ends next, which may be at a barrier. */
static Thread next_wait(const Thread *lanes, u32 count) {
  const Thread *next = lanes;
  for (const Thread *lane = lanes; lane < lanes + count; lane++)
    if (lane->reason > next->reason || lane->reason == next->reason && lane->site < next->site)
      next = lane;
  return *next;
}

static void run_warp(u32 first, u32 count) {
  Thread *lanes = threads + first;
  for (u32 lane = 0; lane < count; lane++) advance(first + lane);
  for (Thread next; !*fault && (next = next_wait(lanes, count)).reason >= AT_MEETING;) {
    Access accesses[WARP] = {0};
    u32 active = 0;
    for (u32 lane = 0; lane < count; lane++)
      if (lanes[lane].reason == next.reason && lanes[lane].site == next.site)
        active |= 1u << lane, accesses[lane] = lanes[lane].access;
    if (next.reason == AT_STEP) count_traffic(accesses);
    else if (~active) fail("divided warp", 0);
    else meetings++;
    for (u32 lane = 0; lane < count; lane++)
      if (active >> lane & 1) advance(first + lane);
  }
}

static void run_block(void) {
  block_turn = phase_turn + MOST_THREADS;
  do {
    phase_turn += MOST_THREADS;
    for (u32 first = 0; first < block_size; first += WARP)
      run_warp(first, block_size - first < WARP ? block_size - first : WARP);
    for (running_member = 0; running_member < block_size; running_member++)
      if (threads[running_member].site != threads->site) fail("missed barrier", 0);
  } while (threads->reason == AT_BARRIER && !*fault);
}

static void forget_copies(void);

static void run_grid(const Kernel *kernel, void **parameters, u32 blocks, u32 size, int device) {
  running = kernel, running_parameters = parameters, running_device = device, block_size = size;
  release(allocation_of(SHARED));
  fill(allocation_of(SHARED), kernel->shared_bytes, device);
  memset(&trace, 0, sizeof trace);
  *fault = 0, traced_accesses = 0, launch_turn = phase_turn + MOST_THREADS;
  while (trace.blocks < blocks && traced_accesses <= trace_length && !*fault) {
    running_block = trace.blocks++;
    if (kernel->waits) forget_copies();
    run_block();
  }
  for (u32 member = 0; *fault && member < MOST_THREADS; member++) threads[member].has_started = 0;
}
