// A Vulkan driver that is the one in $REAL_DRIVER, but says that its devices have Vulkan 1.1.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define VERSION_1_1 (1u << 22 | 1u << 12)

// Both structs of properties, as far as the version.
struct properties { uint32_t version; };
struct properties2 { int type; void *next; uint32_t version; };

static void (*real_properties)(void *, struct properties *);
static void (*real_properties2)(void *, struct properties2 *);

static void *real(const char *name) {
    return dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), name);
}

static void properties(void *device, struct properties *out) {
    real_properties(device, out);
    out->version = VERSION_1_1;
}

static void properties2(void *device, struct properties2 *out) {
    real_properties2(device, out);
    out->version = VERSION_1_1;
}

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    int (*negotiate)(uint32_t *) = real("vk_icdNegotiateLoaderICDInterfaceVersion");
    return negotiate(version);
}

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    void *(*look_up)(void *, const char *) = real("vk_icdGetInstanceProcAddr");
    void *function = look_up(instance, name);
    if (function && strcmp(name, "vkGetPhysicalDeviceProperties") == 0) {
        real_properties = function;
        return properties;
    }
    if (function && strcmp(name, "vkGetPhysicalDeviceProperties2") == 0) {
        real_properties2 = function;
        return properties2;
    }
    return function;
}
