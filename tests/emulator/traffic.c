/* What one instruction of a warp costs in memory: sectors of global memory, and bank conflicts. */
enum { WARP = 32, SECTOR_BYTES = 32, BANKS = 32, BANK_BYTES = 4 };

typedef struct {
  u64 address;
  u32 bytes; /* 0 for a lane that takes no part */
  int kind;
} Access;

/* Of the last launch. Lanes that ask for the same bytes count once. */
struct {
  struct {
    u64 wanted, moved;
  } by_kind[3];
  u64 bank_conflicts, blocks;
} trace;

/* Whether no lane from `first` up to `lane` touches the same unit of memory as that one. */
static int is_new(const Access *lanes, int first, int lane, u32 unit) {
  for (int other = first; other < lane; other++)
    if (lanes[other].bytes && lanes[other].address / unit == lanes[lane].address / unit) return 0;
  return 1;
}

static void count_sectors(const Access *lanes, int lane) {
  int kind = __builtin_ctz(lanes[lane].kind);
  trace.by_kind[kind].wanted += lanes[lane].bytes * is_new(lanes, 0, lane, 1);
  trace.by_kind[kind].moved += SECTOR_BYTES * is_new(lanes, 0, lane, SECTOR_BYTES);
}

/* Shared memory serves as many lanes at a time as would fill its banks once. Each further word
   that they want of one bank takes another pass. */
static void count_conflicts(const Access *lanes, u32 bytes) {
  u32 unit = bytes < BANK_BYTES ? BANK_BYTES : bytes, together = BANKS * BANK_BYTES / unit;
  for (int first = 0; first < WARP; first += together) {
    u32 passes[BANKS] = {0}, most = 1;
    for (int lane = first; lane < first + together; lane++) {
      u32 *own = passes + lanes[lane].address / unit % together;
      if (lanes[lane].bytes && is_new(lanes, first, lane, unit) && ++*own > most) most = *own;
    }
    trace.bank_conflicts += most - 1;
  }
}

static void count_traffic(const Access *lanes) {
  u32 shared_bytes = 0;
  for (int lane = 0; lane < WARP; lane++) {
    if (!lanes[lane].bytes) continue;
    if (IS_SHARED(lanes[lane].address)) shared_bytes = lanes[lane].bytes;
    else count_sectors(lanes, lane);
  }
  if (shared_bytes) count_conflicts(lanes, shared_bytes);
}
