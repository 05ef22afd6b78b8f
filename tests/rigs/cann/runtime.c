/* The CANN calls that must do more than return success. Device memory is host memory, and there are no kernels.
   Arguments that a function does not need are left off its end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, NO_CONTEXT = 107002, INTERNAL_ERROR = 500000 };

static __thread int current_device = -1;

static int installed_devices(void) {
    const char *devices = getenv("STUB_DEVICES");
    return devices ? atoi(devices) : 0;
}
int aclrtGetDeviceCount(unsigned *count) {
    const char *visible = getenv("ASCEND_RT_VISIBLE_DEVICES");
    *count = installed_devices();
    if (visible) {
        /* The list ends at a device that is not there, and shows none unless it ascends. */
        *count = 0;
        for (int previous = -1, next, length; sscanf(visible, "%d%n", &next, &length) == 1; previous = next) {
            if (next <= previous) *count = 0;
            if (next <= previous || next >= installed_devices()) break;
            ++*count;
            visible += length + (visible[length] == ',');
        }
    }
    return OK;
}
int drvGetDevNum(int *count) { *count = installed_devices(); return OK; }
int aclrtSetDevice(int device) { current_device = device; return OK; }
int aclrtGetDevice(int *device) {
    if (current_device < 0) return NO_CONTEXT;
    *device = current_device;
    return OK;
}
int aclrtGetCurrentContext(void **context) { *context = (void *)1; return OK; }
const char *aclrtGetSocName(void) { return "Ascend910B1"; }

int aclrtMalloc(void **memory, size_t size) { return posix_memalign(memory, 512, size); }
int aclrtMallocAlign32(void **memory, size_t size) { return aclrtMalloc(memory, size); }
int aclrtMallocHost(void **memory, size_t size) { return aclrtMalloc(memory, size); }
int aclrtMemcpy(void *to, size_t room, void *from, size_t size) { memmove(to, from, size); return OK; }
int aclrtMemcpyAsync(void *to, size_t room, void *from, size_t size) { return aclrtMemcpy(to, room, from, size); }
int aclrtGetMemInfo(int kind, size_t *unused, size_t *total) { *unused = *total = 1ul << 33; return OK; }

static int new_handle(void **handle) { *handle = malloc(1); return OK; }
int aclrtCreateStream(void **stream) { return new_handle(stream); }
int aclrtCreateStreamWithConfig(void **stream) { return new_handle(stream); }
int aclrtCreateEventWithFlag(void **event) { return new_handle(event); }
int aclrtCreateEventExWithFlag(void **event) { return new_handle(event); }
int aclrtQueryEventStatus(void *event, int *is_complete) { *is_complete = 1; return OK; }
int aclrtEventElapsedTime(float *milliseconds) { *milliseconds = 0; return OK; }

size_t aclGetCompileoptSize(void) { return sizeof "disable"; }
int aclGetCompileopt(int option, char *value) { strcpy(value, "disable"); return OK; }
int aclrtGetSysParamOpt(int option, long *value) { *value = 0; return OK; }
int aclrtCtxGetSysParamOpt(int option, long *value) { *value = 0; return OK; }

/* An operator fails, so that no test passes on garbage. */
int aclopCompileAndExecute(void) { return INTERNAL_ERROR; }
