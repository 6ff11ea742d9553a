#version 450
// Sphere tracing. `advance` discards, and is called from a loop's continue expression.

layout(constant_id = 0) const int MAX_STEPS = 48;
layout(constant_id = 1) const bool USE_DECALS = true;
layout(constant_id = 2) const float FAR = 40.0;
const int LAST_STEP = MAX_STEPS - 1;

layout(set = 0, binding = 0) uniform sampler2D planes[3];
layout(set = 0, binding = 4) uniform texture2D decals[2];
layout(set = 0, binding = 6) uniform sampler decalSampler;
layout(push_constant) uniform Camera {
    vec3 origin;
    float time;
    int decal;
} camera;

layout(location = 0) in vec3 viewRay;
layout(location = 0) out vec4 fragColor;

float field(vec3 p) {
    float ball = length(p - vec3(0.0, sin(camera.time), 0.0)) - 1.0;
    return min(ball, p.y + 1.5);
}

void advance(inout float t, float gap) {
    t += gap;
    if (t > FAR)
        discard;
}

vec3 normalAt(vec3 p) {
    vec3 n;
    int axis = 0;
    do {
        vec3 e = vec3(0.0);
        e[axis] = 0.001;
        n[axis] = field(p + e) - field(p - e);
    } while (++axis < 3);
    return normalize(n);
}

void main() {
    vec3 direction = normalize(viewRay);
    float t = 0.0;
    float gap = 0.0;
    for (int i = 0; i < MAX_STEPS; advance(t, gap), i++) {
        gap = field(camera.origin + direction * t);
        if (gap > 1.0)
            continue;
        if (gap < 0.001 || i == LAST_STEP)
            break;
        gap *= 0.8;
    }

    vec3 p = camera.origin + direction * t;
    vec3 weight = abs(normalAt(p));
    fragColor = textureLod(planes[0], p.yz, 0.0) * weight.x
              + textureLod(planes[1], p.xz, 0.0) * weight.y
              + textureLod(planes[2], p.xy, 0.0) * weight.z;
    if (USE_DECALS && camera.decal >= 0)
        fragColor *= textureLod(sampler2D(decals[camera.decal & 1], decalSampler), p.xz, 0.0);
    gl_FragDepth = t / FAR;
}
