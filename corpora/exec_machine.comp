#version 450
// Each invocation runs sixteen words of the source buffer as a program, on limited fuel.

layout(local_size_x = 64) in;
layout(set = 0, binding = 0, std430) readonly buffer Source { uint source[1024]; };
layout(set = 0, binding = 1, std430) writeonly buffer Result { uint result[1024]; };

struct Machine {
    uint registers[4];
    uint pc;
    uint fuel;
};

uint trace = 1u;

bool running(Machine m) {
    if (m.fuel == 0u)
        return false;
    return m.pc < 16u;
}

void tick(inout Machine m) {
    m.fuel--;
    m.pc++;
    if ((m.fuel & 1u) == 0u)
        return;
    trace = trace * 33u + m.pc;
}

void decode(uint word, out uint opcode, out uint target, out uint operand) {
    opcode = word & 7u;
    target = (word >> 3) & 3u;
    operand = word >> 5;
}

void main() {
    uint id = gl_LocalInvocationIndex;
    Machine m = Machine(uint[4](id, 1u, 2u, 3u), 0u, 40u);
    for (; running(m); tick(m)) {
        uint opcode, target, operand;
        decode(source[id * 16u + m.pc], opcode, target, operand);
        uint value = m.registers[target];
        switch (opcode) {
        case 0u:
            operand = ~operand + 1u;
            // Subtraction falls through to addition.
        case 1u:
            value += operand;
            break;
        case 2u:
        case 3u:
            if (value != 0u) {
                if ((operand & 16u) != 0u)
                    break;
                m.pc = operand & 15u;
            }
            continue;
        case 4u:
            do {
                value >>= 1;
                trace++;
            } while (value > operand);
            break;
        case 5u:
            if (operand % 11u == 0u) {
                result[id * 8u + 7u] = trace;
                return;
            }
        default:
            value ^= m.registers[operand & 3u] << 1;
        }
        m.registers[target] = value;
    }

    for (uint r = 0u; r < 4u; r++)
        result[id * 8u + r] = m.registers[r];
    result[id * 8u + 4u] = m.fuel;
    result[id * 8u + 5u] = trace;
}
