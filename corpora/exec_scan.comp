#version 450
// A prefix sum, in shared memory, of the lengths of Collatz sequences.

layout(local_size_x = 64) in;
layout(set = 0, binding = 0, std430) readonly buffer Source { uint source[1024]; };
layout(set = 0, binding = 1, std430) buffer Result { uint result[1024]; };

shared uint sums[64];

uint sequenceLength(uint n) {
    for (uint steps = 0u; steps < 50u; steps++) {
        if (n <= 1u)
            return steps;
        if ((n & 1u) == 0u) {
            n >>= 1;
            continue;
        }
        n = n * 3u + 1u;
    }
    return 50u;
}

void main() {
    uint id = gl_LocalInvocationIndex;
    uint own = 0u;
    for (uint i = 0u; i < 4u; i++) {
        uint word = source[id * 4u + i];
        if (word % 5u == 0u)
            break;
        own += sequenceLength(word & 0xffu);
    }
    sums[id] = own;
    barrier();

    for (uint reach = 1u; reach < 64u; reach <<= 1) {
        uint left = id >= reach ? sums[id - reach] : 0u;
        barrier();
        sums[id] += left;
        barrier();
    }
    result[id] = sums[id] - own;
    atomicAdd(result[64], own);
}
