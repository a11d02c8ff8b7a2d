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

/* A device address is an allocation's number and an offset, so the host cannot read it. */
#define OFFSET_BITS 40
#define SHARED (1ull << OFFSET_BITS)

enum { READ = 1, WRITE = 2, ATOMIC = 4 };

typedef struct {
  void (*thread)(void **parameters, u32 block, u32 member);
  u32 shared_bytes, has_barriers;
} Kernel;

/* Check an access to `count` elements of `size` bytes, and give their place on the host. */
void *touch(u64 address, u32 size, u32 count, int kind);
void barrier(int number);
extern u64 atomic_sums;
extern u32 block_size;
