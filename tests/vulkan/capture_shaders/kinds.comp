#version 450
layout(binding = 0) uniform Element { int first; } elements[2];
layout(binding = 1) uniform Inline { ivec4 inlined; };
layout(binding = 2) uniform isamplerBuffer texels;
layout(binding = 3, r32i) uniform iimageBuffer result;
layout(binding = 4) buffer Unused { int unused; };

int sum() { return elements[0].first + elements[1].first + inlined.y + texelFetch(texels, 1).x; }

void main() { imageStore(result, 0, ivec4(sum())); }
