#version 450
#extension GL_EXT_buffer_reference : require
layout(buffer_reference) buffer Leaf { int value; };
layout(buffer_reference) buffer Node { Leaf leaf; int value; };
layout(push_constant) uniform Push { Node node; };

void main() { node.leaf.value += node.value; }
