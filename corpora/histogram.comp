#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
// A luminance histogram of half-precision pixels.

layout(local_size_x = 64, local_size_x_id = 0) in;
layout(constant_id = 1) const uint BINS = 32u;

layout(set = 0, binding = 0, std430) readonly buffer Pixels { f16vec4 pixels[]; };
layout(set = 0, binding = 1, std430) buffer Statistics {
    uint64_t fixedPointSum;
    double scale;
    uint brightest;
    uint16_t firstBin;
    int16_t bias;
    uint bins[];
} statistics;

shared uint localBins[BINS];

uint binOf(float16_t luminance) {
    if (luminance < 0.004hf)
        return 0u;
    int16_t level = int16_t(log2(luminance) * 2.0hf) + statistics.bias - 3s;
    return min(uint(max(level, 0s)) + uint(statistics.firstBin), BINS - 1u);
}

void main() {
    for (uint b = gl_LocalInvocationIndex; b < BINS; b += gl_WorkGroupSize.x)
        localBins[b] = 0u;
    barrier();

    uint bin = 0u;
    if (gl_GlobalInvocationID.x < pixels.length()) {
        float16_t luminance = dot(pixels[gl_GlobalInvocationID.x].rgb, f16vec3(0.21, 0.72, 0.07));
        bin = binOf(luminance);
        atomicAdd(localBins[bin], 1u);
        uint64_t fixedPoint = uint64_t(double(luminance) * statistics.scale * 65536.0lf);
        atomicAdd(statistics.fixedPointSum, fixedPoint & 0xfffffffffful);
    }
    uint brightest = subgroupMax(bin);
    if (subgroupElect())
        atomicMax(statistics.brightest, brightest);
    barrier();

    for (uint b = gl_LocalInvocationIndex; b < BINS; b += gl_WorkGroupSize.x) {
        if (localBins[b] != 0u)
            atomicAdd(statistics.bins[b], localBins[b]);
    }
}
