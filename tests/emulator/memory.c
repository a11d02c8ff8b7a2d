/* Device memory. Races are found though threads take turns, because each element remembers who
   has touched it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* A turn is one thread's run from barrier to barrier. Each of the others is the first turn of its kind. */
static u64 turn, phase_turn, block_turn, launch_turn;
static u32 running_block, running_member;
static int running_device;

char fault[200];
u64 atomic_sums;
u64 trace_length; /* if it is not 0, launches are traced, and stop after about so many accesses */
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

/* All ones is NaN, or -1. A trace runs only some blocks, so there memory starts as zeros. */
static void fill(Allocation *allocation, u64 size, int device) {
  char *host = trace_length ? calloc(size, 1) : memset(malloc(size), 0xff, size);
  *allocation = (Allocation){host, size, device};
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

static void *checked(u64 address, u32 size, u32 count, int kind) {
  Allocation *allocation = allocation_of(address);
  int is_shared = IS_SHARED(address);
  char *host = host_of(address, size * count);
  if (!host || !(is_shared || is_permitted(address, size * count)))
    return fail("out of bounds", address);
  if (address & (size * count - 1)) return fail("misaligned", address);
  if (!is_shared && allocation->device != running_device) return fail("another device", address);
  if (is_shared && size * count >= 4) count = size * count / 4, size = 4; /* kernels retype it */
  int scale = __builtin_ctz(size);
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
