#version 450
// Copies each triangle to the shadow cascades that can see it.

layout(triangles) in;
layout(triangle_strip, max_vertices = 12) out;

struct Cascade {
    mat4 matrix;
    vec2 depthRange;
    float bias;
};

layout(set = 0, binding = 0) uniform Shadows {
    Cascade cascades[4];
    uint enabledMask;
} shadows;

layout(location = 0) in vec2 inUv[];
layout(location = 0) out vec2 outUv;

bool outside(vec4 corners[3]) {
    for (int axis = 0; axis < 2; axis++) {
        int below = 0, above = 0;
        for (int v = 0; v < 3; v++) {
            if (corners[v][axis] < -corners[v].w)
                below++;
            else if (corners[v][axis] > corners[v].w)
                above++;
            else
                break;
        }
        if (below == 3 || above == 3)
            return true;
    }
    return false;
}

void main() {
    for (int layer = 0; layer < 4; layer++) {
        if ((shadows.enabledMask & (1u << layer)) == 0u)
            continue;
        vec4 corners[3];
        for (int v = 0; v < 3; v++)
            corners[v] = shadows.cascades[layer].matrix * gl_in[v].gl_Position;
        if (outside(corners))
            continue;
        for (int v = 0; v < 3; v++) {
            gl_Layer = layer;
            gl_Position = corners[v] + vec4(0.0, 0.0, shadows.cascades[layer].bias, 0.0);
            outUv = inUv[v];
            EmitVertex();
        }
        EndPrimitive();
    }
}
