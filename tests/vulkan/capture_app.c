// An application that dispatches in every way that the capture layer follows. Each argument names
// a scene. Most run add.comp, which writes binding 0 plus the push constant to binding 1.
// It reads its shaders from the current folder, and ends without destroying anything.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define INFO(type, name, ...) (&(Vk##type){VK_STRUCTURE_TYPE_##name, __VA_ARGS__})
#define OK(call) do { if (call) { printf("failed at line %d\n", __LINE__); exit(2); } } while (0)
#define EXTENSION(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))
#define KIND(name) VK_DESCRIPTOR_TYPE_##name
#define BINDINGS(...) sizeof((VkDescriptorSetLayoutBinding[]){__VA_ARGS__}) / sizeof(VkDescriptorSetLayoutBinding), (VkDescriptorSetLayoutBinding[]){__VA_ARGS__}
#define WRITE(set, binding, count, kind, ...) INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .dstBinding = binding, \
    .descriptorCount = count, .descriptorType = KIND(kind), __VA_ARGS__)
#define UPDATE(...) vkUpdateDescriptorSets(device, 1, WRITE(__VA_ARGS__), 0, NULL)

enum { STAGE = VK_SHADER_STAGE_COMPUTE_BIT, POINT = VK_PIPELINE_BIND_POINT_COMPUTE, SIMULTANEOUS = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT };
// A row is what one workgroup of add.comp reads or writes.
enum { ROW = 256, ROW_INTS = ROW / 4 };

static VkInstance instance;
static VkDevice device;
static VkQueue queue;
static VkDescriptorPool descriptor_pool;

typedef struct { VkBuffer handle; VkDeviceMemory memory; int *ints; } Buffer;
typedef struct { VkDescriptorSetLayout set_layout; VkPipelineLayout layout; VkPipeline pipeline; } Kernel;

static void open_device(void) {
    VkPhysicalDevice gpu;
    OK(vkCreateInstance(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO,
        .pApplicationInfo = INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3)), NULL, &instance));
    OK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &gpu) < 0);
    void *features = INFO(PhysicalDeviceConditionalRenderingFeaturesEXT, PHYSICAL_DEVICE_CONDITIONAL_RENDERING_FEATURES_EXT, .conditionalRendering = 1);
    features = INFO(PhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, features, .bufferDeviceAddress = 1, .timelineSemaphore = 1);
    features = INFO(PhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, features, .inlineUniformBlock = 1, .synchronization2 = 1, .subgroupSizeControl = 1);
    const char *extensions[] = {"VK_KHR_push_descriptor", "VK_EXT_conditional_rendering"};
    OK(vkCreateDevice(gpu, INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, features, .queueCreateInfoCount = 1,
        .pQueueCreateInfos = INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1}),
        .enabledExtensionCount = 2, .ppEnabledExtensionNames = extensions, .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.robustBufferAccess = 1}), NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkDescriptorPoolSize sizes[11] = {{KIND(INLINE_UNIFORM_BLOCK), 64}};
    for (int kind = 0; kind < 10; kind++) sizes[kind + 1] = (VkDescriptorPoolSize){kind, 64};
    OK(vkCreateDescriptorPool(device, INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO,
        INFO(DescriptorPoolInlineUniformBlockCreateInfo, DESCRIPTOR_POOL_INLINE_UNIFORM_BLOCK_CREATE_INFO, .maxInlineUniformBlockBindings = 4),
        VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT, 32, 11, sizes), NULL, &descriptor_pool));
}

// Memory type 0 is host-visible and coherent on the software drivers.
static VkDeviceMemory allocate(VkDeviceSize size) {
    VkDeviceMemory memory;
    OK(vkAllocateMemory(device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO,
        INFO(MemoryAllocateFlagsInfo, MEMORY_ALLOCATE_FLAGS_INFO, .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT), size), NULL, &memory));
    return memory;
}

static VkBuffer buffer_in(VkDeviceMemory memory, int offset, int size, VkBufferUsageFlags usage) {
    VkBuffer buffer;
    OK(vkCreateBuffer(device, INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = size, .usage = usage | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT), NULL, &buffer));
    OK(vkBindBufferMemory2(device, 1, INFO(BindBufferMemoryInfo, BIND_BUFFER_MEMORY_INFO, NULL, buffer, memory, offset)));
    return buffer;
}

// Its integers count up from `first`.
static Buffer make_buffer(int rows, int first, VkBufferUsageFlags usage) {
    Buffer buffer = {.memory = allocate(rows * ROW)};
    buffer.handle = buffer_in(buffer.memory, 0, rows * ROW, usage);
    OK(vkMapMemory(device, buffer.memory, 0, VK_WHOLE_SIZE, 0, (void **)&buffer.ints));
    for (int at = 0; at < rows * ROW_INTS; at++) buffer.ints[at] = first + at;
    return buffer;
}

static VkDescriptorBufferInfo row(Buffer buffer, int index) { return (VkDescriptorBufferInfo){buffer.handle, index * ROW, ROW}; }

static VkDeviceAddress address_of(Buffer buffer) {
    return vkGetBufferDeviceAddress(device, INFO(BufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer.handle));
}

static VkDescriptorSetLayout make_layout(void *next, VkFlags flags, uint32_t count, VkDescriptorSetLayoutBinding *bindings) {
    VkDescriptorSetLayout layout;
    OK(vkCreateDescriptorSetLayout(device, INFO(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, next, flags, count, bindings), NULL, &layout));
    return layout;
}

// It gives constant 1 the value true and constant 2 the value -3, and has a value for no constant.
static Kernel make_kernel(const char *path, VkDescriptorSetLayout set_layout) {
    uint32_t code[4096];
    FILE *file = fopen(path, "rb");
    OK(!file);
    size_t size = fread(code, 1, sizeof code, file);
    Kernel kernel = {set_layout};
    VkShaderModule module;
    OK(vkCreateShaderModule(device, INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = code), NULL, &module));
    OK(vkCreatePipelineLayout(device, INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, NULL, 0, 1, &set_layout,
        1, &(VkPushConstantRange){STAGE, 0, 16}), NULL, &kernel.layout));
    VkSpecializationInfo values = {3, (VkSpecializationMapEntry[]){{1, 0, 4}, {2, 4, 4}, {9, 8, 4}}, 12, (int[]){1, -3, 5}};
    OK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
        .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT, .layout = kernel.layout,
        .stage = *INFO(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, NULL, 0, VK_SHADER_STAGE_COMPUTE_BIT, module, "main", &values)), NULL, &kernel.pipeline));
    vkDestroyShaderModule(device, module, NULL);
    return kernel;
}

static Kernel adder(VkFlags flags, VkDescriptorType kind) {
    return make_kernel("add.spv", make_layout(NULL, flags, BINDINGS({0, kind, 1, STAGE}, {1, kind, 1, STAGE})));
}

static VkDescriptorSet make_set(Kernel kernel) {
    VkDescriptorSet set;
    OK(vkAllocateDescriptorSets(device, INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, NULL, descriptor_pool, 1, &kernel.set_layout), &set));
    return set;
}

// One write covers both bindings.
static VkDescriptorSet set_of(Kernel kernel, VkDescriptorBufferInfo in, VkDescriptorBufferInfo out) {
    VkDescriptorSet set = make_set(kernel);
    UPDATE(set, 0, 2, STORAGE_BUFFER, .pBufferInfo = (VkDescriptorBufferInfo[]){in, out});
    return set;
}

static VkCommandBuffer begin_at(VkCommandBufferLevel level, VkFlags flags) {
    VkCommandPool pool;
    VkCommandBuffer commands;
    OK(vkCreateCommandPool(device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT), NULL, &pool));
    OK(vkAllocateCommandBuffers(device, INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool, level, 1), &commands));
    OK(vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, NULL, flags, INFO(CommandBufferInheritanceInfo, COMMAND_BUFFER_INHERITANCE_INFO))));
    return commands;
}

static VkCommandBuffer begin(void) { return begin_at(VK_COMMAND_BUFFER_LEVEL_PRIMARY, 0); }

static void barrier(VkCommandBuffer commands) {
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
        INFO(MemoryBarrier, MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT, VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT), 0, NULL, 0, NULL);
}

// With no set, the descriptors stay as they are.
static void bind(VkCommandBuffer commands, Kernel kernel, VkDescriptorSet set, int constant) {
    vkCmdBindPipeline(commands, POINT, kernel.pipeline);
    if (set) vkCmdBindDescriptorSets(commands, POINT, kernel.layout, 0, 1, &set, 0, NULL);
    vkCmdPushConstants(commands, kernel.layout, STAGE, 0, 4, &constant);
}

static void dispatch(VkCommandBuffer commands, Kernel kernel, VkDescriptorSet set, int constant) {
    bind(commands, kernel, set, constant);
    vkCmdDispatch(commands, 1, 1, 1);
    barrier(commands);
}

static void submit(uint32_t count, VkCommandBuffer *commands, VkFence fence) {
    OK(vkQueueSubmit(queue, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = count, .pCommandBuffers = commands), fence));
}

static void finish(VkCommandBuffer commands) {
    OK(vkEndCommandBuffer(commands));
    submit(1, &commands, VK_NULL_HANDLE);
    OK(vkQueueWaitIdle(queue));
}

static VkDescriptorUpdateTemplate make_template(Kernel kernel, VkDescriptorUpdateTemplateType type) {
    VkDescriptorUpdateTemplate made;
    // It skips the first buffer of its data, and then every other.
    VkDescriptorUpdateTemplateEntry entry = {0, 0, 2, KIND(STORAGE_BUFFER), sizeof(VkDescriptorBufferInfo), 2 * sizeof(VkDescriptorBufferInfo)};
    OK(vkCreateDescriptorUpdateTemplate(device, INFO(DescriptorUpdateTemplateCreateInfo, DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO, NULL, 0,
        1, &entry, type, kernel.set_layout, POINT, kernel.layout), NULL, &made));
    return made;
}

// Dispatch N adds N to row N - 1, and writes row N.
static void bindings(void) {
    Kernel plain = adder(0, KIND(STORAGE_BUFFER)), dynamic = adder(0, KIND(STORAGE_BUFFER_DYNAMIC));
    Kernel pushed = adder(VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR, KIND(STORAGE_BUFFER));
    Buffer rows = make_buffer(8, 1000, 0);
    VkCommandBuffer commands = begin();
    dispatch(commands, plain, set_of(plain, row(rows, 0), row(rows, 1)), 1);

    VkDescriptorSet set = make_set(dynamic);
    UPDATE(set, 0, 2, STORAGE_BUFFER_DYNAMIC, .pBufferInfo = (VkDescriptorBufferInfo[]){row(rows, 1), row(rows, 0)});
    vkCmdBindDescriptorSets(commands, POINT, dynamic.layout, 0, 1, &set, 2, (uint32_t[]){0, 2 * ROW});
    dispatch(commands, dynamic, VK_NULL_HANDLE, 2);

    set = make_set(plain);
    vkUpdateDescriptorSets(device, 0, NULL, 1, INFO(CopyDescriptorSet, COPY_DESCRIPTOR_SET, NULL, set_of(plain, row(rows, 2), row(rows, 3)), 0, 0, set, 0, 0, 2));
    dispatch(commands, plain, set, 3);

    set = make_set(plain);
    VkDescriptorBufferInfo data[] = {row(rows, 0), row(rows, 3), row(rows, 0), row(rows, 4)};
    vkUpdateDescriptorSetWithTemplate(device, set, make_template(plain, VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_DESCRIPTOR_SET), data);
    dispatch(commands, plain, set, 4);

    for (int binding = 0; binding < 2; binding++)
        EXTENSION(vkCmdPushDescriptorSetKHR)(commands, POINT, pushed.layout, 0, 1, WRITE(0, binding, 1, STORAGE_BUFFER, .pBufferInfo = (VkDescriptorBufferInfo[]){row(rows, 4 + binding)}));
    dispatch(commands, pushed, VK_NULL_HANDLE, 5);

    data[1] = row(rows, 5), data[3] = row(rows, 6);
    EXTENSION(vkCmdPushDescriptorSetWithTemplateKHR)(commands, make_template(pushed, VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS_KHR), pushed.layout, 0, data);
    dispatch(commands, pushed, VK_NULL_HANDLE, 6);
    finish(commands);
    OK(rows.ints[6 * ROW_INTS] != 1021);
}

// In place, and then through two buffers that share a row of their memory.
static void aliases(void) {
    Kernel kernel = adder(0, KIND(STORAGE_BUFFER));
    Buffer rows = make_buffer(3, 0, 0);
    VkBuffer alias = buffer_in(rows.memory, ROW, 2 * ROW, 0);
    VkCommandBuffer commands = begin();
    dispatch(commands, kernel, set_of(kernel, row(rows, 0), row(rows, 0)), 1);
    dispatch(commands, kernel, set_of(kernel, (VkDescriptorBufferInfo){rows.handle, 0, 2 * ROW}, (VkDescriptorBufferInfo){alias, 0, VK_WHOLE_SIZE}), 2);
    finish(commands);
}

// Counts that the device has written, counts of 0, a base, and a condition.
static void counts(void) {
    Kernel kernel = adder(0, KIND(STORAGE_BUFFER));
    Buffer in = make_buffer(3, 0, 0), out = make_buffer(3, 500, 0);
    Buffer counts = make_buffer(1, 0, VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_CONDITIONAL_RENDERING_BIT_EXT);
    VkCommandBuffer commands = begin();
    vkCmdUpdateBuffer(commands, counts.handle, 16, 12, (uint32_t[]){2, 1, 1});
    barrier(commands);
    bind(commands, kernel, set_of(kernel, (VkDescriptorBufferInfo){in.handle, 0, VK_WHOLE_SIZE}, (VkDescriptorBufferInfo){out.handle, 0, VK_WHOLE_SIZE}), 1);
    vkCmdDispatchIndirect(commands, counts.handle, 16);
    barrier(commands);
    vkCmdDispatchIndirect(commands, counts.handle, 0);
    barrier(commands);
    vkCmdDispatchBase(commands, 2, 0, 0, 1, 1, 1);
    barrier(commands);
    EXTENSION(vkCmdBeginConditionalRenderingEXT)(commands, INFO(ConditionalRenderingBeginInfoEXT, CONDITIONAL_RENDERING_BEGIN_INFO_EXT, .buffer = counts.handle));
    vkCmdDispatch(commands, 1, 1, 1);
    EXTENSION(vkCmdEndConditionalRenderingEXT)(commands);
    finish(commands);
}

// Each of 10 runs adds 1 to one row.
static void reuse(void) {
    Kernel kernel = adder(0, KIND(STORAGE_BUFFER));
    Buffer rows = make_buffer(1, 0, 0);
    VkDescriptorSet set = set_of(kernel, row(rows, 0), row(rows, 0));
    VkCommandBuffer once = begin_at(VK_COMMAND_BUFFER_LEVEL_SECONDARY, 0), shared = begin_at(VK_COMMAND_BUFFER_LEVEL_SECONDARY, SIMULTANEOUS);
    VkCommandBuffer commands = begin(), many = begin_at(VK_COMMAND_BUFFER_LEVEL_PRIMARY, SIMULTANEOUS);
    for (int at = 0; at < 3; at++) {
        VkCommandBuffer own = (VkCommandBuffer[]){once, shared, many}[at];
        dispatch(own, kernel, set, 1);
        OK(vkEndCommandBuffer(own));
    }
    vkCmdExecuteCommands(commands, 3, (VkCommandBuffer[]){shared, once, shared});
    finish(commands);

    VkSemaphore timeline;
    OK(vkCreateSemaphore(device, INFO(SemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, INFO(SemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO, NULL, VK_SEMAPHORE_TYPE_TIMELINE)), NULL, &timeline));
    OK(vkQueueSubmit2(queue, 1, INFO(SubmitInfo2, SUBMIT_INFO_2,
        .commandBufferInfoCount = 1, .pCommandBufferInfos = INFO(CommandBufferSubmitInfo, COMMAND_BUFFER_SUBMIT_INFO, NULL, commands),
        .waitSemaphoreInfoCount = 1, .pWaitSemaphoreInfos = INFO(SemaphoreSubmitInfo, SEMAPHORE_SUBMIT_INFO, NULL, timeline, 1, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT)), VK_NULL_HANDLE));
    OK(vkSignalSemaphore(device, INFO(SemaphoreSignalInfo, SEMAPHORE_SIGNAL_INFO, NULL, timeline, 1)));

    VkFence fence;
    OK(vkCreateFence(device, INFO(FenceCreateInfo, FENCE_CREATE_INFO), NULL, &fence));
    submit(1, &many, VK_NULL_HANDLE);
    submit(3, (VkCommandBuffer[]){many, many, many}, fence);
    while (vkGetFenceStatus(device, fence) == VK_NOT_READY) usleep(100);
    OK(rows.ints[0] != 10);
}

// An array of buffers, an inline block, texel buffers, and descriptors that the shader does not use.
static void kinds(void) {
    Kernel kernel = make_kernel("kinds.spv", make_layout(NULL, 0, BINDINGS({0, KIND(UNIFORM_BUFFER), 3, STAGE}, {1, KIND(INLINE_UNIFORM_BLOCK), 16, STAGE},
        {2, KIND(UNIFORM_TEXEL_BUFFER), 1, STAGE}, {3, KIND(STORAGE_TEXEL_BUFFER), 1, STAGE}, {4, KIND(STORAGE_BUFFER), 1, STAGE})));
    Buffer rows = make_buffer(5, 0, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT);
    VkBufferView views[2];
    for (int at = 0; at < 2; at++)
        OK(vkCreateBufferView(device, INFO(BufferViewCreateInfo, BUFFER_VIEW_CREATE_INFO, NULL, 0, rows.handle, VK_FORMAT_R32_SINT, (2 + at) * ROW, 16), NULL, &views[at]));
    VkDescriptorSet set = make_set(kernel);
    UPDATE(set, 0, 3, UNIFORM_BUFFER, .pBufferInfo = (VkDescriptorBufferInfo[]){row(rows, 0), row(rows, 1), row(rows, 4)});
    UPDATE(set, 1, 16, INLINE_UNIFORM_BLOCK, .pNext = INFO(WriteDescriptorSetInlineUniformBlock, WRITE_DESCRIPTOR_SET_INLINE_UNIFORM_BLOCK, NULL, 16, (int[]){7, 8, 9, 10}));
    UPDATE(set, 2, 1, UNIFORM_TEXEL_BUFFER, .pTexelBufferView = &views[0]);
    UPDATE(set, 3, 1, STORAGE_TEXEL_BUFFER, .pTexelBufferView = &views[1]);
    UPDATE(set, 4, 1, STORAGE_BUFFER, .pBufferInfo = (VkDescriptorBufferInfo[]){row(rows, 4)});
    VkCommandBuffer commands = begin();
    dispatch(commands, kernel, set, 0);
    finish(commands);
}

// An image of 4 by 2 texels, with 3 levels. Level N is filled with `first` + N, and the view starts at level 1.
static VkImageView make_image(VkCommandBuffer commands, VkImageUsageFlags usage, VkImageLayout layout, int first, VkComponentSwizzle red) {
    VkImage image;
    VkImageView view;
    VkMemoryRequirements needs;
    OK(vkCreateImage(device, INFO(ImageCreateInfo, IMAGE_CREATE_INFO, NULL, 0, VK_IMAGE_TYPE_2D, VK_FORMAT_R32_SINT, {4, 2, 1}, 3, 1, 1,
        VK_IMAGE_TILING_OPTIMAL, usage | VK_IMAGE_USAGE_TRANSFER_DST_BIT), NULL, &image));
    vkGetImageMemoryRequirements(device, image, &needs);
    OK(vkBindImageMemory(device, image, allocate(needs.size), 0));
    VkImageSubresourceRange range = {VK_IMAGE_ASPECT_COLOR_BIT, 0, VK_REMAINING_MIP_LEVELS, 0, 1};
    VkImageLayout layouts[] = {VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, layout};
    for (int step = 0; step < 2; step++) {
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1,
            INFO(ImageMemoryBarrier, IMAGE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT, VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
                layouts[step], layouts[step + 1], 0, 0, image, range));
        for (int level = 0; level < 3 && step == 0; level++)
            vkCmdClearColorImage(commands, image, layouts[1], &(VkClearColorValue){.int32 = {first + level}}, 1, &(VkImageSubresourceRange){range.aspectMask, level, 1, 0, 1});
    }
    range.baseMipLevel = 1;
    if (usage == VK_IMAGE_USAGE_STORAGE_BIT) range.levelCount = 1;
    OK(vkCreateImageView(device, INFO(ImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, NULL, 0, image, VK_IMAGE_VIEW_TYPE_2D, VK_FORMAT_R32_SINT, {red}, range), NULL, &view));
    return view;
}

// The second dispatch has a view that swaps components.
static void images(void) {
    VkSampler samplers[2];
    for (int at = 0; at < 2; at++)
        OK(vkCreateSampler(device, INFO(SamplerCreateInfo, SAMPLER_CREATE_INFO, .addressModeU = VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT + at, .maxLod = 4), NULL, &samplers[at]));
    Kernel kernel = make_kernel("images.spv", make_layout(NULL, 0, BINDINGS({0, KIND(COMBINED_IMAGE_SAMPLER), 1, STAGE, &samplers[0]},
        {1, KIND(STORAGE_IMAGE), 1, STAGE}, {2, KIND(SAMPLED_IMAGE), 1, STAGE}, {3, KIND(SAMPLER), 1, STAGE})));
    VkCommandBuffer commands = begin();
    VkDescriptorImageInfo read = {samplers[1], .imageLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL}, written = {.imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    for (int swaps = 0; swaps < 2; swaps++) {
        read.imageView = make_image(commands, VK_IMAGE_USAGE_SAMPLED_BIT, read.imageLayout, 10, swaps * VK_COMPONENT_SWIZZLE_G);
        written.imageView = make_image(commands, VK_IMAGE_USAGE_STORAGE_BIT, written.imageLayout, 50, 0);
        VkDescriptorSet set = make_set(kernel);
        UPDATE(set, 0, 1, COMBINED_IMAGE_SAMPLER, .pImageInfo = &read);
        UPDATE(set, 1, 1, STORAGE_IMAGE, .pImageInfo = &written);
        UPDATE(set, 2, 1, SAMPLED_IMAGE, .pImageInfo = &read);
        UPDATE(set, 3, 1, SAMPLER, .pImageInfo = &read);
        dispatch(commands, kernel, set, 0);
    }
    finish(commands);
}

static void follow(VkCommandBuffer commands, VkDeviceAddress node) {
    Kernel kernel = make_kernel("follow.spv", make_layout(NULL, 0, 0, NULL));
    vkCmdBindPipeline(commands, POINT, kernel.pipeline);
    vkCmdPushConstants(commands, kernel.layout, STAGE, 0, 8, &node);
    vkCmdDispatch(commands, 1, 1, 1);
}

// A list of two nodes. A third buffer has an address too, and is destroyed before the submission.
static void addresses(void) {
    Buffer nodes[3];
    for (int at = 0; at < 3; at++) address_of(nodes[at] = make_buffer(1, 100 * (at + 1), VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT));
    *(VkDeviceAddress *)&nodes[0].ints[4] = address_of(nodes[1]) + 32;
    VkCommandBuffer commands = begin();
    follow(commands, address_of(nodes[0]) + 16);
    vkDestroyBuffer(device, nodes[2].handle, NULL);
    vkFreeMemory(device, nodes[2].memory, NULL);
    finish(commands);
}

// The descriptors change after the dispatch is recorded: to a buffer that was there, and to a new one.
// Older lavapipes lack this feature, but read descriptors late all the same.
static void late(void) {
    VkDescriptorBindingFlags flags[] = {VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT, VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT};
    Kernel kernel = make_kernel("add.spv", make_layout(INFO(DescriptorSetLayoutBindingFlagsCreateInfo, DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO, NULL, 2, flags),
        VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT, BINDINGS({0, KIND(STORAGE_BUFFER), 1, STAGE}, {1, KIND(STORAGE_BUFFER), 1, STAGE})));
    Buffer first = make_buffer(2, 0, 0), second = make_buffer(2, 700, 0);
    VkDescriptorSet sets[] = {set_of(kernel, row(first, 0), row(first, 1)), make_set(kernel)};
    VkCommandBuffer commands = begin();
    for (int at = 0; at < 2; at++) dispatch(commands, kernel, sets[at], 1);
    Buffer buffers[] = {second, make_buffer(2, 900, 0)};
    for (int at = 0; at < 2; at++) UPDATE(sets[at], 0, 2, STORAGE_BUFFER, .pBufferInfo = (VkDescriptorBufferInfo[]){row(buffers[at], 0), row(buffers[at], 1)});
    vkDestroyBuffer(device, first.handle, NULL);
    vkFreeMemory(device, first.memory, NULL);
    finish(commands);
}

// So many dispatches, which each add 1 to a row of their own buffer.
static VkCommandBuffer counter(int count, int first) {
    Kernel kernel = adder(VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR, KIND(STORAGE_BUFFER));
    Buffer rows = make_buffer(1, first, 0);
    VkCommandBuffer commands = begin();
    EXTENSION(vkCmdPushDescriptorSetKHR)(commands, POINT, kernel.layout, 0, 1, WRITE(0, 0, 2, STORAGE_BUFFER, .pBufferInfo = (VkDescriptorBufferInfo[]){row(rows, 0), row(rows, 0)}));
    while (count--) dispatch(commands, kernel, VK_NULL_HANDLE, 1);
    return commands;
}

static void many(void) { finish(counter(100, 0)); }

static void resubmitted(void) {
    VkCommandBuffer commands = counter(1, 0);
    finish(commands);
    for (int run = 1; run < 20; run++) {
        submit(1, &commands, VK_NULL_HANDLE);
        OK(vkDeviceWaitIdle(device));
    }
}

// It frees no command buffer.
static void hoard(void) {
    Kernel kernel = adder(0, KIND(STORAGE_BUFFER));
    Buffer rows = make_buffer(1, 0, 0);
    VkDescriptorSet set = set_of(kernel, row(rows, 0), row(rows, 0));
    for (int run = 0; run < 1500; run++) {
        VkCommandBuffer commands = begin();
        dispatch(commands, kernel, set, 1);
        finish(commands);
    }
    kinds();
}

static void *count_on_thread(void *first) {
    static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
    VkCommandBuffer commands = counter(5, *(int *)first);
    pthread_mutex_lock(&queue_lock);
    finish(commands);
    pthread_mutex_unlock(&queue_lock);
    return NULL;
}

static void threads(void) {
    pthread_t other;
    OK(pthread_create(&other, NULL, count_on_thread, &(int){5}));
    count_on_thread(&(int){0});
    OK(pthread_join(other, NULL));
}

// The third dispatch of a submission reads from nowhere, or takes days.
static void crash(void) {
    VkCommandBuffer commands = counter(2, 0);
    follow(commands, 16);
    finish(commands);
}

static void hang(void) {
    VkCommandBuffer commands = counter(2, 0);
    vkCmdDispatch(commands, 1, 65535, 32767);
    finish(commands);
}

static void close_device(void) { vkDestroyDevice(device, NULL); }

static void reopen(void) {
    close_device();
    vkDestroyInstance(instance, NULL);
    open_device();
}

int main(int argc, char **argv) {
    const struct { const char *name; void (*play)(void); } scenes[] = {
        {"bindings", bindings}, {"aliases", aliases}, {"counts", counts}, {"reuse", reuse}, {"kinds", kinds}, {"images", images},
        {"addresses", addresses}, {"late", late}, {"many", many}, {"resubmitted", resubmitted}, {"threads", threads},
        {"hoard", hoard}, {"crash", crash}, {"hang", hang}, {"close", close_device}, {"reopen", reopen}};
    setvbuf(stdout, NULL, _IONBF, 0);
    open_device();
    for (int word = 1; word < argc; word++)
        for (size_t at = 0; at < sizeof scenes / sizeof *scenes; at++)
            if (!strcmp(argv[word], scenes[at].name)) scenes[at].play();
    _exit(0);
}
