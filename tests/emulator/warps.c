/* Shuffles, matrix instructions and asynchronous copies, as the PTX manual lays them out. */
#include <math.h>

/* What the lanes bring to a meeting. One may reach the next before another has left the last. */
typedef union {
  u32 words[WARP][4];
  u16 rows[WARP][8];
  struct {
    f32 a[16][16], b[8][16];
  };
} Table;

static Table *table_of_next_meeting(void) {
  static Table tables[2];
  return tables + meetings % 2;
}

u32 shuffle(int site, u32 value, u32 lane) {
  Table *table = table_of_next_meeting();
  table->words[running_member % WARP][0] = value;
  meet(site);
  return table->words[lane % WARP][0];
}

/* Eight lanes name the rows of each matrix, and four lanes get each row, or each column. */
void load_matrices(int site, u64 row, int count, int is_transposed, u32 *registers) {
  u32 lane = running_member % WARP, line = lane / 4, pair = lane % 4 * 2;
  void *cells = lane < 8 * count ? touch(site, row, 4, 4, READ) : NULL;
  Table *table = table_of_next_meeting();
  if (cells) memcpy(table->rows[lane], cells, 16);
  meet(site);
  for (int n = 0; n < count; n++) {
    u16(*rows)[8] = table->rows + 8 * n;
    registers[n] = is_transposed ? rows[pair][line] | (u32)rows[pair + 1][line] << 16
                                 : rows[line][pair] | (u32)rows[line][pair + 1] << 16;
  }
}

static void unpack(int kind, u32 bits, f32 *line, int word) {
  if (kind == TF32) line[word] = VALUE(f32, bits & ~0x1fff);
  for (int n = 0; kind != TF32 && n < 2; n++, bits >>= 16)
    line[2 * word + n] = kind == FLOAT16 ? VALUE(f16, bits) : VALUE(f32, bits << 16);
}

/* Sums are rounded toward zero, as on tensor cores. Those also truncate each product. */
void multiply_matrices(int site, int kind, const u32 a[4], const u32 b[2], f32 sums[4]) {
  u32 lane = running_member % WARP, line = lane / 4, word = lane % 4;
  Table *table = table_of_next_meeting();
  for (int n = 0; n < 4; n++) unpack(kind, a[n], table->a[line + n % 2 * 8], word + n / 2 * 4);
  for (int n = 0; n < 2; n++) unpack(kind, b[n], table->b[line], word + n * 4);
  meet(site);
  for (int n = 0; n < 4; n++) {
    f32 *row = table->a[line + n / 2 * 8], *column = table->b[2 * word + n % 2];
    f64 sum = sums[n];
    for (int k = 0; k < (kind == TF32 ? 8 : 16); k++) sum += (f64)row[k] * column[k];
    sums[n] = fabs((f32)sum) > fabs(sum) && isfinite((f32)sum) ? nextafterf(sum, 0) : sum;
  }
}

/* A copy's target holds NaN until its thread has waited for it, and is written at both times. */
#define MOST_COPIES 64

static struct {
  u32 started, finished, groups;
  struct {
    u64 target;
    u32 size, group;
    char bytes[16];
  } copies[MOST_COPIES];
} queues[MOST_THREADS];

static void forget_copies(void) {
  for (u32 member = 0; member < block_size; member++)
    queues[member].started = queues[member].finished = 0;
}

void copy_later(int site, u64 target, u64 source, u32 size, u32 source_size) {
  typeof(*queues) *queue = queues + running_member;
  typeof(*queue->copies) *copy = queue->copies + queue->started++ % MOST_COPIES;
  if (queue->started - queue->finished > MOST_COPIES) fail("too many copies to emulate", target);
  *copy = (typeof(*copy)){target, size, queue->groups};
  if (source_size) memcpy(copy->bytes, touch(site, source, 4, size / 4, READ), source_size);
  memset(touch(site, target, 4, size / 4, WRITE), 0xff, size);
}

void commit_copies(void) { queues[running_member].groups++; }

void wait_for_copies(u32 groups_left) {
  typeof(*queues) *queue = queues + running_member;
  for (; queue->finished < queue->started; queue->finished++) {
    typeof(*queue->copies) *copy = queue->copies + queue->finished % MOST_COPIES;
    if (queue->groups - copy->group <= groups_left) return;
    memcpy(checked(copy->target, 4, copy->size / 4, WRITE), copy->bytes, copy->size);
  }
}
