#version 450
// Forward shading of an alpha-tested material under several kinds of light.

const int MAX_LIGHTS = 8;
const int DIRECTIONAL = 0, POINT = 1, SPOT = 2;
const float PI = 3.14159265;

struct Falloff {
    float range;
    float innerCos;
    float outerCos;
};

struct Light {
    vec3 position;
    int kind;
    vec3 direction;
    float intensity;
    vec3 color;
    bool castsShadow;
    Falloff falloff;
};

struct Surface {
    vec3 albedo;
    vec3 normal;
    float roughness;
    float metallic;
};

layout(set = 0, binding = 0) uniform Scene {
    mat4 shadowMatrix;
    vec3 eye;
    int lightCount;
    vec3 ambient;
    float fogDensity;
    Light lights[MAX_LIGHTS];
} scene;
layout(set = 0, binding = 1) uniform sampler2DShadow shadowMap;
layout(set = 1, binding = 0) uniform sampler2D albedoMap;
layout(set = 1, binding = 1) uniform sampler2D normalMap;

layout(push_constant) uniform Material {
    vec4 tint;
    float roughness;
    float metallic;
    float alphaCutoff;
} material;

layout(location = 0) in vec3 worldPosition;
layout(location = 1) in vec3 worldNormal;
layout(location = 2) in vec4 worldTangent;
layout(location = 3) in vec2 uv;
layout(location = 0) out vec4 fragColor;

vec3 mappedNormal() {
    vec3 n = normalize(worldNormal);
    vec3 t = normalize(worldTangent.xyz - n * dot(n, worldTangent.xyz));
    vec3 b = cross(n, t) * worldTangent.w;
    vec3 mapped = mat3(t, b, n) * (texture(normalMap, uv).xyz * 2.0 - 1.0);
    return normalize(gl_FrontFacing ? mapped : -mapped);
}

float shadow() {
    vec4 clip = scene.shadowMatrix * vec4(worldPosition, 1.0);
    vec3 p = clip.xyz / clip.w;
    if (p.z > 1.0 || any(lessThan(p.xy, vec2(0.0))))
        return 1.0;
    vec2 texel = 1.0 / vec2(textureSize(shadowMap, 0));
    float lit = 0.0;
    for (int y = -1; y <= 1; y++) {
        for (int x = -1; x <= 1; x++) {
            if (x != 0 && y != 0)
                continue;
            lit += textureLod(shadowMap, p + vec3(vec2(x, y) * texel, 0.0), 0.0);
        }
    }
    return lit / 5.0;
}

float attenuation(Light light, out vec3 toLight) {
    vec3 delta = light.position - worldPosition;
    float strength = light.intensity;
    toLight = normalize(delta);
    switch (light.kind) {
    case DIRECTIONAL:
        toLight = -light.direction;
        break;
    case SPOT:
        strength *= smoothstep(light.falloff.outerCos, light.falloff.innerCos,
                               dot(-toLight, light.direction));
        if (strength <= 0.0)
            break;
        // A spot light also fades with distance.
    case POINT:
        strength *= max(1.0 - length(delta) / light.falloff.range, 0.0);
        break;
    default:
        return 0.0;
    }
    return strength;
}

vec3 reflectance(Surface s, vec3 l, vec3 v) {
    vec3 h = normalize(l + v);
    float a2 = pow(s.roughness, 4.0);
    float nh = max(dot(s.normal, h), 0.0);
    float d = nh * nh * (a2 - 1.0) + 1.0;
    vec3 f0 = mix(vec3(0.04), s.albedo, s.metallic);
    vec3 fresnel = f0 + (1.0 - f0) * pow(1.0 - max(dot(h, v), 0.0), 5.0);
    vec3 diffuse = (1.0 - fresnel) * (1.0 - s.metallic) * s.albedo / PI;
    return (diffuse + fresnel * a2 / (4.0 * PI * d * d)) * max(dot(s.normal, l), 0.0);
}

void main() {
    vec4 base = texture(albedoMap, uv) * material.tint;
    Surface surface = Surface(base.rgb, mappedNormal(), material.roughness, material.metallic);
    if (base.a < material.alphaCutoff)
        discard;

    vec3 toEye = normalize(scene.eye - worldPosition);
    vec3 color = scene.ambient * surface.albedo;
    for (int i = 0; i < MAX_LIGHTS; i++) {
        if (i >= scene.lightCount)
            break;
        vec3 toLight;
        float strength = attenuation(scene.lights[i], toLight);
        if (strength < 0.001)
            continue;
        if (scene.lights[i].castsShadow)
            strength *= shadow();
        color += scene.lights[i].color * strength * reflectance(surface, toLight, toEye);
    }

    float fog = exp(-scene.fogDensity * distance(scene.eye, worldPosition));
    color = mix(scene.ambient, color, fog);
    fragColor = vec4(color / (color + 1.0), base.a);
}
