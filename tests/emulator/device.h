/* What a translated kernel needs of the emulated device. */
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef unsigned __int128 u128;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

/* A register holds 64 raw bits, of which an instruction reads the low ones as its own type. */
#define VALUE(type, raw) ((union { u64 bits; type value; }){.bits = (raw)}).value
#define BITS(type, x) ({ union { u64 bits; type value; } u = {.bits = 0}; u.value = (x); u.bits; })

#define FLUSHED(x) (__builtin_fabsf(x) < 0x1p-126f ? __builtin_copysignf(0, x) : (x))

/* A device address is an allocation's number and an offset, so the host cannot read it. */
#define OFFSET_BITS 40
#define SHARED (1ull << OFFSET_BITS)
#define IS_SHARED(address) ((address) >> OFFSET_BITS == 1)

enum { READ = 1, WRITE = 2, ATOMIC = 4 };

typedef struct {
  void (*thread)(void **parameters, u32 block, u32 member);
  u32 shared_bytes, waits; /* for other threads, at any point */
} Kernel;

/* A `site` is an instruction's line in the translation. */

/* Check an access to `count` elements of `size` bytes, and give their place on the host. */
void *touch(int site, u64 address, u32 size, u32 count, int kind);
void barrier(int site);
void keep_in_step(int site);

/* What the lanes of a warp do together */
enum { FLOAT16, BFLOAT16, TF32 };
u32 shuffle(int site, u32 value, u32 lane);
void load_matrices(int site, u64 row, int count, int is_transposed, u32 *registers);
void multiply_matrices(int site, int kind, const u32 a[4], const u32 b[2], f32 sums[4]);

void copy_later(int site, u64 target, u64 source, u32 size, u32 source_size);
void commit_copies(void);
void wait_for_copies(u32 groups_left);

extern u64 atomic_sums, trace_length;
extern u32 block_size;
