/* As much of libcuda as numba-cuda and numbapool call. All work is done at once, on the host. */
#include <dlfcn.h>

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_CONTEXT = 201, FAULT = 700, UNSUPPORTED = 801 };
enum { MAJOR_CAPABILITY = 75, MINOR_CAPABILITY, FIRST_CONTEXT = 8, DEVICES = 3, LEGACY_STREAM = 1 };

/* Set from Python */
Kernel *(*find_kernel)(const char *name);
void (*note)(const char *event, u64 stream, u64 other);
int is_stubbed; /* then no kernel runs */

static __thread u64 contexts[64];
static __thread int top;
static u64 handles = 100;

#define CALL(name, parameters, work) \
  int name parameters { work; return SUCCESS; }
#define CALL_IN_CONTEXT(name, parameters, work) \
  CALL(name, parameters, if (!contexts[top]) return NO_CONTEXT; work)

static int current_device(void) { return contexts[top] - FIRST_CONTEXT; }
static int unsupported(void) { return UNSUPPORTED; }

static void log_event(const char *event, u64 stream, u64 other) {
  if (note) note(event, stream == LEGACY_STREAM ? 0 : stream, other);
}

static void *function_named(const char *name) {
  void *found = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
  return found ? found : unsupported;
}

CALL(cuGetProcAddress_v2, (const char *name, void **found), *found = function_named(name))
CALL(cuInit, (), )
CALL(cuDriverGetVersion, (int *version), *version = 13000)
CALL(cuGetErrorName, (int code, const char **text), *text = code == FAULT ? "ILLEGAL_ADDRESS" : "")
CALL(cuGetErrorString, (int code, const char **text), *text = fault)

CALL(cuDeviceGetCount, (int *count), *count = DEVICES)
CALL(cuDeviceGet, (int *device, int number), *device = number)
CALL(cuDeviceGetName, (char *name), strcpy(name, "emulator"))
CALL(cuDeviceGetUuid, (char *uuid, int device), memset(uuid, device, 16))

/* The devices are sm_90, sm_80 and sm_75. */
CALL(cuDeviceGetAttribute, (int *value, int attribute, int device),
     *value = attribute == MAJOR_CAPABILITY ? 9 - device
              : attribute == MINOR_CAPABILITY && device == 2 ? 5 : 0)

CALL(cuDevicePrimaryCtxRetain, (u64 *context, int device), *context = FIRST_CONTEXT + device)
CALL(cuDevicePrimaryCtxRelease, (), )
CALL(cuCtxGetCurrent, (u64 *context), *context = contexts[top])
CALL(cuCtxPushCurrent, (u64 context), contexts[++top] = context)
CALL_IN_CONTEXT(cuCtxPopCurrent, (u64 *context), if (context) *context = contexts[top]; top--)
CALL_IN_CONTEXT(cuCtxGetDevice, (int *device), *device = current_device())
CALL_IN_CONTEXT(cuCtxSynchronize, (), log_event("host waits", 0, 0))

int cuCtxSetCurrent(u64 context) {
  if (top) top--;
  return context ? cuCtxPushCurrent(context) : SUCCESS;
}

static u64 free_number(void) {
  static _Atomic u16 last;
  for (;;) {
    u16 number = ++last;
    if (number > 1 && !allocations[number].host) return number;
  }
}

int cuMemAlloc(u64 *address, u64 size) {
  if (!contexts[top]) return NO_CONTEXT;
  if (size >> 32) return OUT_OF_MEMORY;
  *address = free_number() * SHARED;
  fill(allocation_of(*address), size, current_device());
  return SUCCESS;
}

/* Let a device use host memory, for good. */
u64 borrow(char *host, u64 size, int device) {
  u64 address = free_number() * SHARED;
  *allocation_of(address) = (Allocation){host, size, device};
  return address;
}

static int copy(void *to, const void *from, u64 size) {
  if (!to || !from) return INVALID_VALUE;
  memcpy(to, from, size);
  return SUCCESS;
}

int cuMemcpyHtoD(u64 to, void *from, u64 size) { return copy(host_of(to, size), from, size); }
int cuMemcpyDtoH(void *to, u64 from, u64 size) { return copy(to, host_of(from, size), size); }
int cuMemcpyHtoDAsync(u64 to, void *from, u64 size) { return cuMemcpyHtoD(to, from, size); }
int cuMemcpyDtoHAsync(void *to, u64 from, u64 size) { return cuMemcpyDtoH(to, from, size); }
CALL(cuMemFree, (u64 address), release(allocation_of(address)))
CALL_IN_CONTEXT(cuMemGetInfo, (u64 *left, u64 *total), *left = *total = 80ull << 30)
CALL(cuPointerGetAttribute, (int *device, int attribute, u64 address),
     *device = allocation_of(address)->device)

/* An event is the stream that it was recorded on. */
CALL_IN_CONTEXT(cuEventCreate, (u64 **event), *event = malloc(sizeof **event))
CALL(cuEventRecord, (u64 *event, u64 stream), *event = stream == LEGACY_STREAM ? 0 : stream)
CALL(cuEventDestroy, (u64 *event), free(event))
CALL_IN_CONTEXT(cuStreamCreate, (u64 *stream), *stream = handles++)
CALL(cuStreamGetCtx, (u64 stream, u64 *context), *context = contexts[top])
CALL(cuStreamWaitEvent, (u64 stream, u64 *event), log_event("waits for", stream, *event))
CALL(cuStreamSynchronize, (u64 stream), log_event("host waits", stream, 0))
CALL(cuStreamDestroy, (), )

CALL(cuLibraryLoadData, (u64 *library), *library = handles++)
CALL(cuLibraryGetKernel, (char **kernel, u64 library, char *name), *kernel = strdup(name))
CALL(cuLibraryUnload, (), )
CALL(cuKernelGetAttribute, (int *value), *value = 0)

typedef struct {
  u32 blocks[3], threads[3], shared_bytes;
  u64 stream;
} Config;

int cuLaunchKernelEx(const Config *config, const char *name, void **parameters) {
  if (!contexts[top]) return NO_CONTEXT;
  if (!config->blocks[0] || config->threads[0] > MOST_THREADS) return INVALID_VALUE;
  log_event("launch", config->stream, current_device());
  if (is_stubbed) return SUCCESS;
  const Kernel *kernel = find_kernel(name);
  if (!kernel) return UNSUPPORTED;
  run_grid(kernel, parameters, config->blocks[0], config->threads[0], current_device());
  return *fault ? FAULT : SUCCESS;
}
