#version 450
layout(local_size_x = 64) in;
layout(constant_id = 1) const bool IS_ON = false;
layout(constant_id = 2) const int OFFSET = 0;
layout(push_constant) uniform Push { int constant; };
layout(binding = 0) readonly buffer In { int inputs[]; };
layout(binding = 1) buffer Out { int outputs[]; };

void main() {
    uint at = gl_GlobalInvocationID.x;
    if (IS_ON) outputs[at] = inputs[at] + constant + OFFSET + 3;
}
