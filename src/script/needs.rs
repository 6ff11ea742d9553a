//! The features and extensions that a test must ask of a device, for a run to be valid there.

use std::collections::BTreeSet;

use spirv::{ExecutionMode, Op, StorageClass};

use crate::ir::grammar;
use crate::reflect::{Inputs, Resource, Shader, Stage};
use crate::semantics::Scalar;
use crate::vulkan::{CAPABILITIES, SPIRV_EXTENSIONS};

/// The capability of each first feature declares that of the second too.
const IMPLIED: [(&str, &str); 5] = [
    ("variablePointers", "variablePointersStorageBuffer"),
    (
        "uniformAndStorageBuffer16BitAccess",
        "storageBuffer16BitAccess",
    ),
    (
        "uniformAndStorageBuffer8BitAccess",
        "storageBuffer8BitAccess",
    ),
    ("shaderBufferInt64Atomics", "shaderInt64"),
    ("shaderSharedInt64Atomics", "shaderInt64"),
];

/// By their names in Vulkan.
#[derive(Default)]
pub struct Needs {
    pub features: BTreeSet<String>,
    pub extensions: BTreeSet<&'static str>,
    /// Such as `shaderDenormPreserveFloat32` and `VK_SUBGROUP_FEATURE_VOTE_BIT`.
    pub properties: BTreeSet<&'static str>,
}

impl Needs {
    pub fn of(shader: &Shader, resources: &[Resource], inputs: &Inputs) -> Self {
        let mut needs = Self::default();
        for shader in shader.stages() {
            needs.add_module(&shader, inputs);
        }
        let stores = resources.iter().any(|it| it.is_output && !it.is_target());
        if shader.stage == Stage::Fragment && stores {
            needs.add("fragmentStoresAndAtomics", "");
        }
        if shader.vertex_stage.as_deref().is_some_and(may_store) {
            needs.add("vertexPipelineStoresAndAtomics", "");
        }
        if inputs.is_robust {
            needs.add("robustBufferAccess", "");
        }
        for feature in inputs.robustness().features() {
            needs.add(feature, "");
        }
        let is_full = inputs.data.as_ref().is_some_and(|it| it.has_full_subgroups);
        if is_full {
            needs.add("computeFullSubgroups", "");
        }
        if is_full || inputs.subgroup_size.is_some() {
            needs.add("subgroupSizeControl", "VK_EXT_subgroup_size_control");
        }
        needs
    }

    /// `sources` are the versions and extensions that bring it. Of those, a test names an
    /// extension, since it may run on an older version.
    fn add(&mut self, flag: &'static str, sources: &'static str) {
        let is_float_control = ["Denorm", "RoundingMode", "SignedZeroInfNan"]
            .iter()
            .any(|it| flag.contains(it));
        if is_float_control || flag.starts_with("VK_") {
            self.properties.insert(flag);
        } else if !flag.is_empty() {
            self.features.insert(flag.into());
            let implied = IMPLIED.iter().filter(|row| row.0 == flag);
            self.features.extend(implied.map(|row| row.1.into()));
        }
        let names = sources
            .split(',')
            .filter(|it| !it.is_empty() && !it.starts_with("VK_VERSION"));
        self.extensions
            .extend(names.min_by_key(|name| !name.starts_with("VK_KHR")));
    }

    fn add_module(&mut self, shader: &Shader, inputs: &Inputs) {
        let facts = &shader.source.facts;
        for inst in facts.globals_of(Op::Capability) {
            let number = inst.args().first().map(|word| word.value());
            let row = CAPABILITIES.iter().find(|row| Some(row.0) == number);
            let ways = row.map_or(&[][..], |row| row.1);
            // A capability of several ways may need one for each kind of memory or number that it
            // is used on. An application's own features say which.
            let is_on = |flag: &str| {
                inputs
                    .data
                    .as_ref()
                    .is_some_and(|it| it.features.contains(flag))
            };
            let is_used = |flag: &str| is_on(flag) || is_for_module(flag, shader);
            let mut chosen = Vec::from_iter(ways.iter().filter(|way| is_used(way.0)));
            if chosen.is_empty() {
                chosen.extend(ways.iter().filter(|way| way.0 == ways[0].0));
            }
            // Of the ways to one feature, that of a Khronos extension counts.
            chosen.sort_by_key(|way| (way.0, !way.1.contains("VK_KHR")));
            chosen.dedup_by_key(|way| way.0);
            chosen.into_iter().for_each(|way| self.add(way.0, way.1));
        }
        for name in facts.globals_of(Op::Extension).map(|inst| inst.text()) {
            if let Some(row) = SPIRV_EXTENSIONS.iter().find(|row| row.0 == name) {
                self.add("", row.1);
            }
        }
        if facts.module().version() == (1, 4) {
            self.add("", "VK_KHR_spirv_1_4");
        }
        if shader.has_mode(ExecutionMode::LocalSizeId) {
            self.add("maintenance4", "VK_KHR_maintenance4");
        }
        if shader.has_mode(ExecutionMode::SubgroupUniformControlFlowKHR) {
            self.add("shaderSubgroupUniformControlFlow", "");
        }
        if shader.has_mode(ExecutionMode::MaximallyReconvergesKHR) {
            self.add("shaderMaximalReconvergence", "");
        }
        let mut variables = facts.global_variables();
        if variables
            .any(|it| it.storage_class() == Some(StorageClass::Workgroup) && it.args().len() > 1)
        {
            let source = "VK_KHR_zero_initialize_workgroup_memory";
            self.add("shaderZeroInitializeWorkgroupMemory", source);
        }
        if has_extended_subgroup_types(shader) {
            let source = "VK_KHR_shader_subgroup_extended_types";
            self.add("shaderSubgroupExtendedTypes", source);
        }
    }
}

/// Whether the name of a feature says that it is for something that the module has.
fn is_for_module(flag: &str, shader: &Shader) -> bool {
    let facts = &shader.source.facts;
    if flag.contains("Atomic") {
        let class = match flag {
            _ if flag.starts_with("shaderShared") => StorageClass::Workgroup,
            _ if flag.starts_with("shaderImage") => StorageClass::Image,
            _ => StorageClass::StorageBuffer,
        };
        let atomics = shader
            .code()
            .filter(|it| grammar::name(it.op()).starts_with("Atomic"));
        let mut classes =
            atomics.filter_map(|it| facts.type_def(it.arg_ids().next()?)?.storage_class());
        return classes.any(|own| match own {
            StorageClass::Workgroup | StorageClass::Image => own == class,
            _ => class == StorageClass::StorageBuffer,
        });
    }
    let mut widths = facts.globals_of(Op::TypeFloat).filter_map(|ty| ty.width());
    flag.contains("Preserve") | flag.contains("Rounding") | flag.contains("FlushToZero")
        && widths.any(|bits| flag.ends_with(&format!("Float{bits}")))
}

/// Whether a subgroup operation works on numbers that need a feature there.
fn has_extended_subgroup_types(shader: &Shader) -> bool {
    let facts = &shader.source.facts;
    let is_extended = |id| {
        let ty = facts.type_def(id)?;
        let scalar = Scalar::of(ty.element_type().and_then(|it| facts.def(it)).unwrap_or(ty))?;
        Some(scalar.bits < 32 || scalar.bits == 64 && !scalar.is_float())
    };
    let operations = shader
        .code()
        .filter(|it| grammar::name(it.op()).starts_with("GroupNonUniform"));
    (operations.flat_map(|it| it.arg_ids())).any(|id| is_extended(id) == Some(true))
}

/// Whether it has a storage buffer or a storage image.
fn may_store(shader: &Shader) -> bool {
    use crate::reflect::DescriptorKind::{StorageBuffer, StorageImage, StorageTexelBuffer};
    let descriptors = crate::reflect::Descriptors::of(std::slice::from_ref(shader));
    descriptors.is_ok_and(|all| {
        let mut kinds = all.bindings.values().map(|binding| binding.kind);
        kinds.any(|kind| matches!(kind, StorageBuffer | StorageImage | StorageTexelBuffer))
    })
}
