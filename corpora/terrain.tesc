#version 450
// Picks the tessellation levels of a terrain patch from its size on screen.

layout(vertices = 4) out;

layout(set = 0, binding = 0) uniform Terrain {
    mat4 modelView;
    vec4 frustum[6];
    float pixelsPerUnit;
    float heightScale;
} terrain;
layout(set = 0, binding = 1) uniform sampler2D heightMap;

layout(location = 0) in vec2 inUv[];
layout(location = 0) out vec2 outUv[4];
layout(location = 1) patch out float detail;

vec4 corner(int i) {
    float height = textureLod(heightMap, inUv[i], 0.0).r * terrain.heightScale;
    return gl_in[i].gl_Position + vec4(0.0, height, 0.0, 0.0);
}

bool visible(vec4 center, float radius) {
    int plane = 0;
    while (true) {
        if (dot(terrain.frustum[plane], center) < -radius)
            return false;
        if (++plane == 6)
            return true;
    }
}

float edgeLevel(vec4 a, vec4 b) {
    float depth = length((terrain.modelView * mix(a, b, 0.5)).xyz);
    return clamp(distance(a, b) * terrain.pixelsPerUnit / depth, 1.0, 64.0);
}

void main() {
    gl_out[gl_InvocationID].gl_Position = corner(gl_InvocationID);
    outUv[gl_InvocationID] = inUv[gl_InvocationID];
    barrier();
    if (gl_InvocationID != 0)
        return;

    vec4 a = gl_out[0].gl_Position, c = gl_out[2].gl_Position;
    bool keep = visible(mix(a, c, 0.5), distance(a, c));
    for (int e = 0; e < 4; e++) {
        gl_TessLevelOuter[e] =
            keep ? edgeLevel(gl_out[(e + 3) & 3].gl_Position, gl_out[e].gl_Position) : 0.0;
    }
    gl_TessLevelInner[0] = max(gl_TessLevelOuter[1], gl_TessLevelOuter[3]);
    gl_TessLevelInner[1] = max(gl_TessLevelOuter[0], gl_TessLevelOuter[2]);
    detail = log2(1.0 + gl_TessLevelInner[0]);
}
