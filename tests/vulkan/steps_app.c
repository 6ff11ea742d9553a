// An application that runs one shader in steps, each on what the step before has written:
//
//   steps_app SHADER STEPS WORKGROUPS [abort]
//
// The shader has 16 invocations a workgroup, reads binding 0 and writes binding 1. Its constant 0
// is 3. The first numbers are 0x5EC2E700 and on. With `abort`, the program crashes at the end.
// $ENTRY names another entry point than `main`.
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define INFO(type, name, ...) (&(Vk##type){VK_STRUCTURE_TYPE_##name, __VA_ARGS__})
#define OK(call) do { if (call) { fprintf(stderr, "failed at line %d\n", __LINE__); exit(2); } } while (0)

int main(int argc, char **argv) {
    static uint32_t code[1 << 14];
    FILE *file = argc >= 4 ? fopen(argv[1], "rb") : NULL;
    OK(!file);
    size_t code_size = fread(code, 1, sizeof code, file);
    uint32_t steps = atoi(argv[2]), groups = atoi(argv[3]), count = 16 * groups, bytes = 4 * count;

    VkInstance instance;
    VkPhysicalDevice gpu;
    VkDevice device;
    VkQueue queue;
    OK(vkCreateInstance(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO), NULL, &instance));
    OK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &gpu) < 0);
    OK(vkCreateDevice(gpu, INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
        .pQueueCreateInfos = INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1})),
        NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);

    // Memory type 0 is host-visible and coherent on lavapipe.
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint32_t *numbers;
    OK(vkCreateBuffer(device, INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = 2 * bytes, .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT), NULL, &buffer));
    OK(vkAllocateMemory(device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = 2 * bytes + 4096), NULL, &memory));
    OK(vkBindBufferMemory(device, buffer, memory, 0));
    OK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, (void **)&numbers));
    for (uint32_t at = 0; at < 2 * count; at++) numbers[at] = at < count ? 0x5EC2E700 + at : 0;

    const VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
    const VkShaderStageFlags stage = VK_SHADER_STAGE_COMPUTE_BIT;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkDescriptorPool pool;
    VkDescriptorSet set;
    OK(vkCreateDescriptorSetLayout(device, INFO(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 2,
        .pBindings = (VkDescriptorSetLayoutBinding[]){{0, type, 1, stage}, {1, type, 1, stage}}), NULL, &set_layout));
    OK(vkCreatePipelineLayout(device, INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set_layout),
        NULL, &layout));
    OK(vkCreateDescriptorPool(device, INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1,
        .pPoolSizes = &(VkDescriptorPoolSize){type, 2}), NULL, &pool));
    OK(vkAllocateDescriptorSets(device, INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = pool,
        .descriptorSetCount = 1, .pSetLayouts = &set_layout), &set));
    for (uint32_t binding = 0; binding < 2; binding++)
        vkUpdateDescriptorSets(device, 1, INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .dstBinding = binding,
            .descriptorCount = 1, .descriptorType = type, .pBufferInfo = &(VkDescriptorBufferInfo){buffer, 0, bytes}), 0, NULL);

    VkShaderModule module;
    VkPipeline pipeline;
    VkSpecializationInfo values = {1, &(VkSpecializationMapEntry){0, 0, 4}, 4, &(int){3}};
    OK(vkCreateShaderModule(device, INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = code_size, .pCode = code), NULL, &module));
    OK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .layout = layout,
        .stage = *INFO(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = stage, .module = module, .pName = getenv("ENTRY") ?: "main",
            .pSpecializationInfo = &values)), NULL, &pipeline));

    VkCommandPool command_pool;
    VkCommandBuffer commands;
    OK(vkCreateCommandPool(device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &command_pool));
    OK(vkAllocateCommandBuffers(device, INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = command_pool,
        .commandBufferCount = 1), &commands));
    OK(vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    for (uint32_t step = 0; step < steps; step++) {
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 2, (uint32_t[]){step % 2 * bytes, (step + 1) % 2 * bytes});
        vkCmdDispatch(commands, groups, 1, 1);
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
            INFO(MemoryBarrier, MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT), 0, NULL, 0, NULL);
    }
    OK(vkEndCommandBuffer(commands));
    OK(vkQueueSubmit(queue, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), VK_NULL_HANDLE));
    OK(vkQueueWaitIdle(queue));
    printf("the last number is %u\n", numbers[steps % 2 * count + count - 1]);
    if (argc > 4) abort();
}
