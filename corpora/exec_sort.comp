#version 450
// Each invocation sorts eight records in a local array and summarizes them.

layout(local_size_x = 32) in;
layout(set = 0, binding = 0, std430) readonly buffer Source { uint source[1024]; };
layout(set = 0, binding = 1, std430) writeonly buffer Result { uint result[1024]; };

const int COUNT = 8;

struct Record {
    uint key;
    uint origin;
};

struct Range {
    uint low;
    uint high;
};

struct Summary {
    Range range;
    uint residues[3];
    uint unused;
};

bool before(Record a, Record b) {
    if (a.key != b.key)
        return a.key < b.key;
    return a.origin < b.origin;
}

int find(Record records[COUNT], uint key) {
    for (int i = 0; i < COUNT; i++) {
        if (records[i].key == key)
            return i;
        if (records[i].key > key)
            break;
    }
    return -1;
}

void include(inout Summary summary, uint key) {
    summary.range.low = min(summary.range.low, key);
    summary.range.high = max(summary.range.high, key);
    if (key % 3u == 0u) {
        summary.residues[0]++;
        return;
    }
    summary.residues[key % 3u == 1u ? 1 : 2] += key;
}

void main() {
    uint id = gl_LocalInvocationIndex;
    Record records[COUNT];
    for (int i = 0; i < COUNT; i++) {
        Record next = Record(source[id * 8u + uint(i)] & 0x1fu, uint(i));
        int j = i;
        while (j > 0 && before(next, records[j - 1])) {
            records[j] = records[j - 1];
            j--;
        }
        records[j] = next;
    }

    Summary summary = Summary(Range(~0u, 0u), uint[3](0u, 0u, 0u), 7u);
    for (int i = 0; i < COUNT; i++) {
        include(summary, records[i].key);
        result[id * 16u + uint(i)] = records[i].key << 8 | records[i].origin;
    }
    Range range = summary.range;
    uint extremes[2] = uint[2](range.low, range.high);
    result[id * 16u + 8u] = extremes[1] - extremes[0];
    result[id * 16u + 9u] = summary.residues[0];
    result[id * 16u + 10u] = summary.residues[1] * 31u + summary.residues[2];
    result[id * 16u + 11u] = uint(find(records, id));
}
