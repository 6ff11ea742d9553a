//! Which capabilities and extensions a module needs.

use rspirv::grammar::{OperandKind, ext_inst_table};
use spirv::{Capability, Op};

use super::{Facts, reachable, unstated};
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
    fn add(&mut self, capabilities: &[Capability], extensions: &[&'static str]) {
        self.capabilities.insert(capabilities.to_vec());
        self.extensions.insert(extensions.to_vec());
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
        let of_newer = self.newer.iter().filter_map(|newer| newer.implies);
        let known = self.capabilities.iter().copied().chain(of_newer);
        reachable(known, grammar::implied)
    }

    fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|extension| extension == name)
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
        let has = |declared: &Declared, any_of: &[&str]| {
            let is_core =
                |name| core_since(name).is_some_and(|since| self.module().version() >= since);
            any_of
                .iter()
                .any(|name| declared.has_extension(name) || is_core(name))
        };
        let mut needs = self.extension_needs(fewer);
        needs.extend(fewer.newer.iter().map(|newer| vec![newer.extension]));
        needs
            .iter()
            .all(|any_of| has(fewer, any_of) || !has(&own, any_of))
    }

    /// What the code and some declared capabilities need. Any one extension of each list will do.
    fn extension_needs(&self, declared: &Declared) -> Vec<Vec<&'static str>> {
        let of_code = self.requirements().extensions.iter().cloned();
        let capabilities = declared.capabilities.iter().copied();
        of_code
            .chain(capabilities.map(grammar::extensions_of))
            .collect()
    }

    /// The version that the module needs for what it takes from the core, and not from an extension.
    pub(super) fn version_for_extensions(&self) -> Version {
        let own = self.own_declarations();
        self.extension_needs(&own)
            .iter()
            .filter(|any_of| !any_of.iter().any(|name| own.has_extension(name)))
            .filter_map(|any_of| any_of.iter().filter_map(|name| core_since(name)).min())
            .fold((1, 0), Version::max)
    }

    fn requirements(&self) -> &Requirements {
        self.lazy.requirements.get_or_init(|| {
            let mut ops = Set::default();
            let mut enums = Set::default();
            let mut extended = Set::default();
            let mut needs = Requirements::default();
            let insts = self.insts().iter();
            for inst in insts.filter(|inst| inst.op() != Op::Capability) {
                ops.extend([inst.op(), inst.operation().0]);
                extended.extend(inst.extended());
                if inst.is_unknown()
                    && let Some(entry) = newer::instruction(inst.opcode())
                {
                    needs.newer.insert(entry.capabilities);
                }
                enums.extend(inst.args().iter().filter_map(|word| match *word {
                    Word::Enum(kind, value) => Some((kind, value)),
                    _ => None,
                }));
            }
            for entry in ops.iter().filter_map(|&op| grammar::instruction(op as u32)) {
                needs.add(entry.capabilities, entry.extensions);
            }
            for &(set, number) in &extended {
                let table = self
                    .def(set)
                    .and_then(|import| ext_inst_table(&import.text()));
                if let Some(entry) = table.and_then(|table| table.lookup_opcode(number)) {
                    needs.add(entry.capabilities, entry.extensions);
                }
            }
            enums.retain(|&(kind, _)| kind != OperandKind::Capability);
            for (kind, value) in enums {
                if let Some(entry) = newer::enumerant(kind, value) {
                    needs.newer.insert(entry.capabilities);
                }
                for own in grammar::enumerants(kind, value).unwrap_or_default() {
                    needs.add(&own.required_capabilities(), &own.required_extensions());
                }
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
