//! Which capabilities and extensions a module needs.

use rspirv::dr::Operand;
use rspirv::grammar::{OperandKind, ext_inst_table};
use spirv::{Capability, Op};

use super::{Facts, unstated};
use crate::ir::{Inst, Set, Version, Word, grammar, newer};

/// What the code asks for. Each entry is met by any one of its alternatives.
#[derive(Default)]
struct Requirements {
    capabilities: Set<Vec<Capability>>,
    extensions: Set<Vec<&'static str>>,
    /// Capabilities that rspirv lacks, by number.
    newer: Set<&'static [u32]>,
}

impl Requirements {
    fn add(&mut self, operand: &Operand) {
        self.capabilities.insert(operand.required_capabilities());
        self.extensions.insert(operand.required_extensions());
    }
}

/// Some capabilities and extensions, as a module declares them.
#[derive(Default)]
pub struct Declared {
    capabilities: Vec<Capability>,
    newer: Vec<&'static newer::Capability>,
    extensions: Vec<String>,
}

impl<'a> FromIterator<&'a Inst> for Declared {
    fn from_iter<I: IntoIterator<Item = &'a Inst>>(insts: I) -> Self {
        let mut declared = Self::default();
        for inst in insts {
            declared.capabilities.extend(inst.capability());
            declared.newer.extend(inst.newer_capability());
            declared
                .extensions
                .extend((inst.op() == Op::Extension).then(|| inst.text()));
        }
        declared
    }
}

impl Declared {
    /// The declared capabilities and all that they imply.
    fn enabled(&self) -> Set<Capability> {
        let (mut enabled, mut stack) = (Set::default(), self.capabilities.clone());
        stack.extend(self.newer.iter().filter_map(|newer| newer.implies));
        while let Some(capability) = stack.pop() {
            if enabled.insert(capability) {
                stack.extend(grammar::implied(capability));
            }
        }
        enabled
    }

    fn has_newer(&self, any_of: &[u32]) -> bool {
        self.newer
            .iter()
            .any(|newer| any_of.contains(&newer.number))
    }
}

impl Facts {
    /// The capabilities and extensions that the module declares.
    fn own_declarations(&self) -> Declared {
        self.insts()
            .iter()
            .take_while(|inst| inst.op() != Op::MemoryModel)
            .collect()
    }
    /// Whether the capability is declared or implied.
    pub fn has_capability(&self, capability: Capability) -> bool {
        self.lazy
            .capabilities
            .get_or_init(|| self.globals().collect::<Declared>().enabled())
            .contains(&capability)
    }

    /// Whether `fewer` meets every need for a capability that the module's own declarations meet.
    pub fn has_capabilities_in(&self, fewer: &Declared) -> bool {
        let enabled = fewer.enabled();
        let mut met = self
            .requirements()
            .capabilities
            .iter()
            .filter(|any_of| any_of.iter().any(|&one| self.has_capability(one)));
        let own = self.own_declarations();
        let mut newer = self.requirements().newer.iter();
        met.all(|any_of| any_of.iter().any(|one| enabled.contains(one)))
            && newer.all(|any_of| fewer.has_newer(any_of) || !own.has_newer(any_of))
    }

    /// The same for extensions, also those that the capabilities in `fewer` need.
    pub fn has_extensions_in(&self, fewer: &Declared) -> bool {
        let own = self.own_declarations();
        let has = |declared: &Declared, name: &str| {
            declared
                .extensions
                .iter()
                .any(|extension| extension == name)
                || core_since(name).is_some_and(|version| self.module().version() >= version)
        };
        let for_capabilities: Vec<_> = fewer
            .capabilities
            .iter()
            .map(|&one| Operand::Capability(one).required_extensions())
            .chain(fewer.newer.iter().map(|newer| vec![newer.extension]))
            .collect();
        let needs = self
            .requirements()
            .extensions
            .iter()
            .chain(&for_capabilities);
        needs
            .filter(|any_of| any_of.iter().any(|name| has(&own, name)))
            .all(|any_of| any_of.iter().any(|name| has(fewer, name)))
    }

    /// The version that the module needs for what it takes from the core, and not from an extension.
    pub(super) fn version_for_extensions(&self) -> Version {
        let own = self.own_declarations();
        let for_capabilities: Vec<_> = own
            .capabilities
            .iter()
            .map(|&one| Operand::Capability(one).required_extensions())
            .collect();
        let is_declared = |name: &&str| own.extensions.iter().any(|extension| extension == name);
        let needs = self
            .requirements()
            .extensions
            .iter()
            .chain(&for_capabilities);
        needs
            .filter(|any_of| !any_of.iter().any(is_declared))
            .filter_map(|any_of| any_of.iter().filter_map(|name| core_since(name)).min())
            .fold((1, 0), Version::max)
    }

    fn requirements(&self) -> &Requirements {
        self.lazy.requirements.get_or_init(|| {
            let mut ops = Set::default();
            let mut enums = Set::default();
            let mut extended = Set::default();
            let mut needs = Requirements::default();
            for inst in self
                .insts()
                .iter()
                .filter(|inst| inst.op() != Op::Capability)
            {
                ops.extend([inst.op(), inst.operation().0]);
                extended.extend(inst.extended());
                if inst.is_unknown() {
                    needs
                        .newer
                        .extend(newer::instruction(inst.opcode()).map(|entry| entry.capabilities));
                }
                enums.extend(inst.args().iter().filter_map(|word| match *word {
                    Word::Enum(kind, value) => Some((kind, value)),
                    _ => None,
                }));
            }
            for entry in ops.iter().filter_map(|&op| grammar::instruction(op as u32)) {
                needs.capabilities.insert(entry.capabilities.to_vec());
                needs.extensions.insert(entry.extensions.to_vec());
            }
            for &(set, number) in &extended {
                let table = self
                    .def(set)
                    .and_then(|import| ext_inst_table(&import.text()));
                if let Some(entry) = table.and_then(|table| table.lookup_opcode(number)) {
                    needs.capabilities.insert(entry.capabilities.to_vec());
                    needs.extensions.insert(entry.extensions.to_vec());
                }
            }
            for &(kind, value) in enums
                .iter()
                .filter(|(kind, _)| *kind != OperandKind::Capability)
            {
                needs
                    .newer
                    .extend(newer::enumerant(kind, value).map(|entry| entry.capabilities));
                grammar::enumerants(kind, value)
                    .iter()
                    .flatten()
                    .for_each(|operand| needs.add(operand));
            }
            for capability in unstated::capabilities(self) {
                needs.capabilities.insert(vec![capability]);
            }
            for name in self.insts().iter().filter_map(unstated::extension) {
                needs.extensions.insert(vec![name]);
            }
            needs
        })
    }
}

/// The SPIR-V version from which an extension is part of the core.
pub(super) fn core_since(extension: &str) -> Option<Version> {
    Some(match extension.strip_prefix("SPV_")? {
        "KHR_shader_draw_parameters"
        | "KHR_16bit_storage"
        | "KHR_device_group"
        | "KHR_multiview"
        | "KHR_storage_buffer_storage_class"
        | "KHR_variable_pointers" => (1, 3),
        "KHR_no_integer_wrap_decoration"
        | "GOOGLE_decorate_string"
        | "GOOGLE_hlsl_functionality1"
        | "KHR_float_controls" => (1, 4),
        "KHR_8bit_storage"
        | "EXT_descriptor_indexing"
        | "EXT_physical_storage_buffer"
        | "KHR_physical_storage_buffer"
        | "KHR_vulkan_memory_model" => (1, 5),
        "KHR_non_semantic_info"
        | "KHR_integer_dot_product"
        | "KHR_terminate_invocation"
        | "EXT_demote_to_helper_invocation" => (1, 6),
        _ => return None,
    })
}
