// A Vulkan driver that is the one in $REAL_DRIVER, with the bug that $BUG names:
//
//   kill      it aborts on a shader with an OpKill and an OpFSub
//   fault     the same, but with a silent segmentation fault
//   tired     the same as `kill`, and also on any shader after its process's first
//   first     the same as `kill`, but only on the first pipeline of its process
//   closing   it aborts as it closes a device that has had such a shader
//   loop      it loses the device on a shader with a loop
//   plain     without robust buffer access, it compiles OpBitReverse as OpNot
//   robust    the same, but only with robust buffer access
//   always    the same, with it and without
//   varying   none, but it has subgroups of several sizes, of which no pipeline may require one
//   sized     it has several sizes too, and aborts on a compute pipeline that does not require one
//   telling   none, but it writes the extensions and features of its device to $WORK/told
//
// It adds a line to $WORK/opened for each device, and runs $WORK/hook, if that exists, for each module.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OP_F_SUB = 131, OP_NOT = 200, OP_BIT_REVERSE = 204, OP_LOOP_MERGE = 246, OP_KILL = 252, DEVICE_LOST = -4, TIMEOUT = 2 };
enum { FEATURES_2 = 1000059000, SUBGROUP_SIZES = 1000225000 };

struct module_info { int type; void *next; uint32_t flags; size_t size; const uint32_t *code; };
struct features { int type; const struct features *next; uint32_t flags[2]; };
struct subgroup_sizes { int type; struct subgroup_sizes *next; uint32_t least, most, subgroups, stages; };
struct compute_info { int type; void *next; uint32_t flags; struct { int type; void *next; } stage; };
struct device_info {
    int type; const struct features *next; uint32_t flags, queue_count; void *queues;
    uint32_t layer_count; char **layers; uint32_t extension_count; char **extensions;
};

static int (*real_CreateDevice)(void *, void *, void *, void *);
static void (*real_DestroyDevice)(void *, void *);
static void *(*real_GetDeviceProcAddr)(void *, const char *);
static int (*real_CreateShaderModule)(void *, const struct module_info *, void *, void *);
static int (*real_WaitForFences)(void *, uint32_t, void *, uint32_t, uint64_t);
static void (*real_GetPhysicalDeviceProperties2)(void *, void *);
static int (*real_CreateComputePipelines)(void *, void *, uint32_t, const struct compute_info *, void *, void *);
static int modules, has_had_kill, has_loop, is_robust;

static int is(const char *bug) {
    return strcmp(getenv("BUG"), bug) == 0;
}

static const char *in_work(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("WORK"), name);
    return path;
}

static int has(const struct module_info *module, uint32_t opcode) {
    for (size_t at = 5; at < module->size / 4; at += module->code[at] >> 16)
        if ((module->code[at] & 0xffff) == opcode) return 1;
    return 0;
}

static void fail(void) {
    fputs("error: cannot lower a discard\n", stderr);
    abort();
}

int lower_discard(int *volatile place) {
    return *place;
}

// Each struct has its type and its first two features. The loader's own structs have lower types.
static void tell(const struct device_info *info) {
    FILE *told = fopen(in_work("told"), "w");
    for (uint32_t index = 0; index < info->extension_count; index++) fprintf(told, "%s\n", info->extensions[index]);
    for (const struct features *own = info->next; own; own = own->next)
        if (own->type > 48) fprintf(told, "%d %u %u\n", own->type, own->flags[0], own->flags[1]);
    fclose(told);
}

static void GetPhysicalDeviceProperties2(void *gpu, struct subgroup_sizes *chain) {
    real_GetPhysicalDeviceProperties2(gpu, chain);
    for (struct subgroup_sizes *own = chain; own; own = own->next) {
        if (own->type == SUBGROUP_SIZES && (is("varying") || is("sized"))) own->least /= 2;
        if (own->type == SUBGROUP_SIZES && is("varying")) own->stages = 0;
    }
}

static int CreateComputePipelines(void *device, void *cache, uint32_t count, const struct compute_info *info, void *allocator, void *made) {
    if (is("sized") && !info->stage.next) abort();
    return real_CreateComputePipelines(device, cache, count, info, allocator, made);
}

static int CreateDevice(void *gpu, struct device_info *info, void *allocator, void *device) {
    for (const struct features *own = info->next; own; own = own->next)
        if (own->type == FEATURES_2) is_robust = own->flags[0];
    if (is("telling")) tell(info);
    FILE *log = fopen(in_work("opened"), "a");
    fprintf(log, "cache off: %s\n", getenv("MESA_SHADER_CACHE_DISABLE"));
    fclose(log);
    // Neither line may be taken for the worker's own, or disturb that.
    printf("mock driver 1.0\nwith no line break");
    return real_CreateDevice(gpu, info, allocator, device);
}

static void DestroyDevice(void *device, void *allocator) {
    if (is("closing") && has_had_kill) fail();
    real_DestroyDevice(device, allocator);
}

static int CreateShaderModule(void *device, const struct module_info *info, void *allocator, void *module) {
    int has_kill = has(info, OP_KILL) && has(info, OP_F_SUB);
    modules++;
    has_had_kill |= has_kill;
    has_loop = has(info, OP_LOOP_MERGE);
    if (access(in_work("hook"), X_OK) == 0 && system(in_work("hook")) != 0) abort();
    if (has_kill && is("fault")) lower_discard(NULL);
    if (has_kill && (is("kill") || is("tired") || (is("first") && modules <= 2))) fail();
    if (is("tired") && modules > 4) fail();
    uint32_t code[info->size / 4];
    struct module_info changed = *info;
    changed.code = memcpy(code, info->code, info->size);
    for (size_t at = 5; (is("always") || is(is_robust ? "robust" : "plain")) && at < info->size / 4; at += code[at] >> 16)
        if ((code[at] & 0xffff) == OP_BIT_REVERSE) code[at] += OP_NOT - OP_BIT_REVERSE;
    return real_CreateShaderModule(device, &changed, allocator, module);
}

static int WaitForFences(void *device, uint32_t count, void *fences, uint32_t all, uint64_t time) {
    int result = real_WaitForFences(device, count, fences, all, time);
    if (is("endless") && has_loop) return TIMEOUT;
    return is("loop") && has_loop ? DEVICE_LOST : result;
}

static void *GetDeviceProcAddr(void *device, const char *name);

static void *wrapped(const char *name, void *function) {
#define WRAP(own) if (function && strcmp(name, "vk" #own) == 0) return real_##own = function, own;
    WRAP(CreateDevice) WRAP(DestroyDevice) WRAP(GetDeviceProcAddr) WRAP(CreateShaderModule) WRAP(WaitForFences)
    WRAP(GetPhysicalDeviceProperties2) WRAP(CreateComputePipelines)
    return function;
}

static void *GetDeviceProcAddr(void *device, const char *name) {
    return wrapped(name, real_GetDeviceProcAddr(device, name));
}

static void *real(const char *name) {
    return dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), name);
}

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    int (*negotiate)(uint32_t *) = real("vk_icdNegotiateLoaderICDInterfaceVersion");
    return negotiate(version);
}

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    void *(*look_up)(void *, const char *) = real("vk_icdGetInstanceProcAddr");
    return wrapped(name, look_up(instance, name));
}
