#version 450
layout(binding = 0) uniform isampler2D combined;
layout(binding = 1, r32i) uniform iimage2D result;
layout(binding = 2) uniform itexture2D picture;
layout(binding = 3) uniform sampler lone;

void main() {
    ivec4 sum = textureLod(combined, vec2(0.25), 0) + textureLod(isampler2D(picture, lone), vec2(0.25), 1);
    imageStore(result, ivec2(1, 0), sum);
}
