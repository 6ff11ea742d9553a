#version 450
// Morph targets, then linear blend skinning.

layout(constant_id = 0) const int MORPH_COUNT = 2;

struct Transform {
    vec4 rotation;
    vec3 translation;
    float scale;
};

struct Joint {
    Transform pose;
    mat4 inverseBind;
};

layout(set = 0, binding = 0) uniform View {
    layout(row_major) mat4 viewProjection;
    vec4 clipPlane;
    vec4 morphWeights;
} view;
layout(set = 0, binding = 1, std430) readonly buffer Skeleton { Joint joints[]; };
layout(set = 0, binding = 2, std430) readonly buffer Morphs { vec4 deltas[]; };

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in uvec4 jointIndices;
layout(location = 3) in vec4 jointWeights;
layout(location = 0) out Varyings {
    vec3 position;
    vec3 normal;
    flat int instance;
} result;

vec3 rotate(vec4 q, vec3 v) {
    return v + 2.0 * cross(q.xyz, cross(q.xyz, v) + q.w * v);
}

void blend(Joint joint, float weight, vec3 rest, inout vec3 p, inout vec3 n) {
    vec3 local = (joint.inverseBind * vec4(rest, 1.0)).xyz * joint.pose.scale;
    p += weight * (rotate(joint.pose.rotation, local) + joint.pose.translation);
    n += weight * rotate(joint.pose.rotation, mat3(joint.inverseBind) * normal);
}

void main() {
    float weights[MORPH_COUNT];
    vec3 rest = position;
    for (int m = 0; m < MORPH_COUNT; m++) {
        weights[m] = clamp(view.morphWeights[m & 3], 0.0, 1.0);
        rest += weights[m] * deltas[gl_VertexIndex * MORPH_COUNT + m].xyz;
    }

    vec3 p = vec3(0.0), n = vec3(0.0);
    for (int i = 0; i < 4 && jointWeights[i] > 0.0; i++)
        blend(joints[jointIndices[i]], jointWeights[i], rest, p, n);

    result.position = p;
    result.normal = normalize(n);
    result.instance = gl_InstanceIndex;
    gl_Position = view.viewProjection * vec4(p, 1.0);
    gl_ClipDistance[0] = dot(view.clipPlane, vec4(p, 1.0));
}
