// Moves particles, bounces them off planes and lists the dead ones.

struct Motion {
    float3 position;
    float drag;
    float3 velocity;
    float bounce;
};

struct Particle {
    Motion motion;
    float4 color;
    float age;
    float lifetime;
    uint2 flags;
};

[[vk::binding(0)]] cbuffer Simulation {
    float4 planes[4];
    float3 gravity;
    float timeStep;
    uint particleCount;
};
[[vk::binding(1)]] RWStructuredBuffer<Particle> particles;
[[vk::binding(2)]] RWStructuredBuffer<uint> freeList;
[[vk::binding(3)]] Texture3D<float4> wind;
[[vk::binding(4)]] SamplerState windSampler;

static uint collisions = 0;

bool collide(inout Motion motion, float4 plane, out float depth) {
    depth = -dot(plane, float4(motion.position, 1.0));
    if (depth <= 0.0)
        return false;
    motion.velocity = reflect(motion.velocity, plane.xyz) * motion.bounce;
    return true;
}

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= particleCount)
        return;
    Particle p = particles[id.x];
    p.age += timeStep;
    [branch] if (p.age >= p.lifetime) {
        uint slot;
        InterlockedAdd(freeList[0], 1, slot);
        freeList[slot + 1] = id.x;
        return;
    }

    float3 air = wind.SampleLevel(windSampler, p.motion.position * 0.01, 0).xyz;
    p.motion.velocity += (gravity + (air - p.motion.velocity) * p.motion.drag) * timeStep;
    p.motion.position += p.motion.velocity * timeStep;
    [unroll] for (int i = 0; i < 4; i++) {
        float depth;
        if (collide(p.motion, planes[i], depth)) {
            p.motion.position += planes[i].xyz * depth;
            collisions++;
        }
    }
    p.flags.x += collisions;
    p.color.a = saturate(1.0 - p.age / p.lifetime);
    particles[id.x] = p;
}
