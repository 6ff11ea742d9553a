//! Finds the bindings that an entry point uses, and which of them it may write.
//!
//! The others must be left alone: they may name an image that is in another layout by now. With no
//! grammar at hand, this looks only at the instructions that can take a variable. `src/record/`
//! checks later, with the grammar, that no binding was missed.

use std::collections::{BTreeMap, HashMap, HashSet};

#[derive(Default)]
pub struct Needs {
    /// By set and binding.
    pub bindings: BTreeMap<(u32, u32), Need>,
    /// Whether the module has a type for buffer addresses.
    pub has_addresses: bool,
}

#[derive(Default)]
pub struct Need {
    pub may_write: bool,
    /// How many descriptors it can use at most. The set may have more.
    pub count: u32,
}

const HEADER_WORDS: usize = 5;
const GL_COMPUTE: u32 = 5;
const NON_WRITABLE: u32 = 24;
const BINDING: u32 = 33;
const DESCRIPTOR_SET: u32 = 34;
const PHYSICAL_STORAGE_BUFFER: u32 = 5349;

const ENTRY_POINT: u32 = 15;
const TYPE_ARRAY: u32 = 28;
const TYPE_RUNTIME_ARRAY: u32 = 29;
const TYPE_STRUCT: u32 = 30;
const TYPE_POINTER: u32 = 32;
const CONSTANT: u32 = 43;
const FUNCTION: u32 = 54;
const VARIABLE: u32 = 59;
const DECORATE: u32 = 71;
const MEMBER_DECORATE: u32 = 72;
const GROUP_DECORATE: u32 = 74;
const TYPE_UNTYPED_POINTER: u32 = 4417;
const UNTYPED_VARIABLE: u32 = 4418;

/// The operands that can be a global variable or a function.
fn references(opcode: u32, operands: &[u32]) -> &[u32] {
    let places = match opcode {
        // OpStore, OpCopyMemory and OpCopyMemorySized.
        62..=64 => 0..2,
        // OpAtomicStore and OpCooperativeMatrixStoreKHR.
        228 | 4458 => 0..1,
        // OpImageTexelPointer, OpLoad, the access chains, OpArrayLength, OpCopyObject, OpBitcast,
        // the atomics, and OpCooperativeMatrixLoadKHR.
        60 | 61 | 65..=68 | 70 | 83 | 124 | 227 | 229..=242 | 5614 | 5615 | 6035 | 4457 => 2..3,
        // OpFunctionCall, OpSelect, OpPhi and the comparisons of pointers.
        57 | 169 | 245 | 401..=403 => 2..operands.len(),
        // The untyped access chains and OpUntypedArrayLengthKHR.
        4419 | 4420 | 4423..=4425 => 3..4,
        _ => 0..0,
    };
    operands.get(places).unwrap_or_default()
}

fn instructions(code: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut rest = code.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let first = *rest.first()?;
        let (words, after) = rest.split_at_checked((first >> 16) as usize)?;
        rest = after;
        Some((first & 0xffff, words.get(1..)?))
    })
}

fn literal_string(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    String::from_utf8_lossy(&Vec::from_iter(bytes.take_while(|&byte| byte != 0))).into_owned()
}

/// The number of elements of each variable that is an array, or may be one. Where no plain constant
/// gives that, it is the greatest number.
fn descriptor_counts(code: &[u32]) -> HashMap<u32, u32> {
    let (mut constants, mut counts) = (HashMap::new(), HashMap::new());
    for instruction in instructions(code) {
        let count_of = |id| counts.get(&id).copied().unwrap_or(1_u32);
        let (id, count) = match instruction {
            (CONSTANT, &[_, id, value]) => {
                constants.insert(id, value);
                continue;
            }
            (TYPE_ARRAY, &[id, element, length]) => {
                let length = constants.get(&length).copied().unwrap_or(u32::MAX);
                (id, length.saturating_mul(count_of(element)))
            }
            (TYPE_RUNTIME_ARRAY, &[id, _]) | (UNTYPED_VARIABLE, &[_, id, ..]) => (id, u32::MAX),
            (TYPE_POINTER, &[id, _, inner]) | (VARIABLE, &[inner, id, ..]) => (id, count_of(inner)),
            _ => continue,
        };
        counts.insert(id, count);
    }
    counts
}

/// `None` if there is no such compute shader.
pub fn needs_of(code: &[u32], entry: &str) -> Option<Needs> {
    let mut needs = Needs::default();
    let mut start = None;
    // By id and decoration.
    let mut decorations = HashMap::new();
    let mut read_only_members = HashSet::new();
    // Variables, and the types that make a variable so.
    let mut read_only = HashSet::new();
    let mut mentions: HashMap<u32, Vec<u32>> = HashMap::new();
    let mut function = 0;
    for (opcode, operands) in instructions(code) {
        match (opcode, operands) {
            (ENTRY_POINT, &[GL_COMPUTE, id, ref name @ ..]) if literal_string(name) == entry => {
                start = Some(id);
            }
            (DECORATE, &[id, NON_WRITABLE]) => _ = read_only.insert(id),
            (DECORATE, &[id, decoration, value]) => _ = decorations.insert((id, decoration), value),
            (MEMBER_DECORATE, &[id, member, NON_WRITABLE]) => {
                read_only_members.insert((id, member));
            }
            (GROUP_DECORATE, &[group, ref targets @ ..]) => {
                for decoration in [DESCRIPTOR_SET, BINDING] {
                    if let Some(&value) = decorations.get(&(group, decoration)) {
                        decorations.extend(targets.iter().map(|&id| ((id, decoration), value)));
                    }
                }
            }
            (TYPE_POINTER | TYPE_UNTYPED_POINTER, &[_, PHYSICAL_STORAGE_BUFFER, ..]) => {
                needs.has_addresses = true;
            }
            (TYPE_STRUCT, &[id, ref members @ ..])
                if (0..members.len() as u32).all(|at| read_only_members.contains(&(id, at))) =>
            {
                read_only.insert(id);
            }
            (TYPE_ARRAY | TYPE_RUNTIME_ARRAY, &[id, inner, ..])
            | (TYPE_POINTER, &[id, _, inner])
            | (VARIABLE, &[inner, id, ..])
                if read_only.contains(&inner) =>
            {
                read_only.insert(id);
            }
            (FUNCTION, &[_, id, ..]) => function = id,
            _ => (mentions.entry(function).or_default()).extend(references(opcode, operands)),
        }
    }
    let counts = descriptor_counts(code);
    let mut open = vec![start?];
    while let Some(id) = open.pop() {
        open.extend(mentions.remove(&id).into_iter().flatten());
        let value = |decoration| decorations.get(&(id, decoration)).copied();
        if let Some(address) = value(DESCRIPTOR_SET).zip(value(BINDING)) {
            let need = needs.bindings.entry(address).or_default();
            need.may_write |= !read_only.contains(&id);
            need.count = need.count.max(counts.get(&id).copied().unwrap_or(1));
        }
    }
    Some(needs)
}
