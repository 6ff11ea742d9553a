#version 450
// Merges runs from two buffers of a descriptor array into the third.

layout(local_size_x = 32) in;
layout(set = 0, binding = 0, std430) buffer Lane {
    uint count;
    uint reserved;
    uint checksums[32];
    uint items[512];
} lanes[3];

struct Cursor {
    uint next;
    uint end;
};

Cursor open(uint id, uint seed) {
    return Cursor(id * 8u, id * 8u + 1u + ((seed + id) & 7u));
}

bool finished(Cursor cursor) {
    return cursor.next >= cursor.end;
}

uint take(inout Cursor left, inout Cursor right) {
    if (finished(left))
        return lanes[1].items[right.next++];
    if (finished(right) || lanes[0].items[left.next] <= lanes[1].items[right.next])
        return lanes[0].items[left.next++];
    return lanes[1].items[right.next++];
}

void main() {
    uint id = gl_LocalInvocationIndex;
    Cursor cursors[2] = Cursor[2](open(id, lanes[0].count), open(id, lanes[1].count));
    uint written = 0u;
    uint checksum = 0u;
    do {
        uint item = take(cursors[0], cursors[1]);
        checksum = checksum * 17u + item;
        if ((item & 7u) == 0u)
            continue;
        lanes[2].items[id * 16u + written] = item;
        written++;
    } while (!finished(cursors[0]) || !finished(cursors[1]));

    lanes[2].checksums[id] = checksum + written;
    if (id == 0u)
        lanes[2].count = lanes[0].count + lanes[1].count;
}
