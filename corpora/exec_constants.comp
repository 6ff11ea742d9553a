#version 450
// A hash whose options are constants that reach their branches through variables, loops and calls.

layout(local_size_x = 16) in;
layout(set = 0, binding = 0, std430) readonly buffer Source { int source[1024]; };
layout(set = 0, binding = 1, std430) writeonly buffer Result { int result[1024]; };
layout(set = 0, binding = 2, std430) writeonly buffer Levels { float levels[1024]; };

struct Options {
    int mode;
    bool saturate;
    ivec2 limits;
};

int rounds(int quality) {
    if (quality < 0)
        return 1;
    if (quality > 4)
        return 9;
    return quality * 2 + 1;
}

int successor(int i, int stride) {
    if (stride <= 1)
        return i + 1;
    return i + stride;
}

void main() {
    int id = int(gl_LocalInvocationIndex);
    Options options = Options(2, false, ivec2(-100, 100));
    int width = 3;
    int area = width * width - 1;
    int value = source[id];

    // Both arms agree, so `shift` is constant although the condition is not.
    int shift;
    if (value < 0)
        shift = area / 2;
    else
        shift = width + 1;

    // `stride` stays 1 only because the branch that changes it is never taken.
    int stride = 1;
    for (int i = 0; i < rounds(width); i = successor(i, stride)) {
        if (stride != 1)
            stride = 2;
        value = (value ^ source[16 + id * 16 + i]) * 29 + (value >> shift);
    }

    switch (options.mode + shift) {
    case 4:
        value = 0;
        break;
    case 6:
        value += area;
    case 7:
        value ^= -area >> 1;
        break;
    default:
        value = -1;
    }
    if (options.saturate || area > 8)
        value = clamp(value, options.limits.x, options.limits.y);
    if (uint(-width) > 5u && -width < 5)
        value += options.limits.yx.x;
    result[id] = value;

    // Small integers and powers of two keep the arithmetic exact.
    float gain = 0.25;
    float level = float(value & 0xff);
    if (gain * 4.0 == 1.0)
        level = level * gain + 0.5;
    else
        level = -level;
    levels[id] = level;
}
