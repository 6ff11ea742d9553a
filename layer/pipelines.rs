//! Compute pipelines. A shader object counts as one.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use crate::descriptors::{Descriptors, SetLayout};
use crate::journal::{Journal, Skip, digest};
use crate::json::{Object, object};
use crate::spirv::{Needs, needs_of};
use crate::vk::{self, Handle};

pub type Code = Arc<[u32]>;

pub struct Pipeline {
    code: Option<Code>,
    description: Object,
    needs: Result<Needs, &'static str>,
    /// Its number in the journal, and whether its module found room there.
    noted: OnceLock<(usize, Result<(), Skip>)>,
}

#[derive(Default)]
pub struct Pipelines {
    pub modules: HashMap<Handle, Code>,
    pub pipelines: HashMap<Handle, Arc<Pipeline>>,
    pub shaders: HashMap<Handle, Arc<Pipeline>>,
}

/// What pipelines and shader objects have in common.
#[derive(Default)]
struct Stage<'a> {
    code: Option<Code>,
    entry: String,
    specialization: Option<&'a vk::SpecializationInfo>,
    chains: &'a [vk::Next],
    has_full_subgroups: bool,
    set_layouts: &'a [Arc<SetLayout>],
    uses_heap: bool,
}

pub unsafe fn code_at(start: *const u32, bytes: usize) -> Code {
    vk::list(start, (bytes / 4) as u32).into()
}

impl Pipeline {
    pub unsafe fn new(
        info: &vk::ComputePipelineCreateInfo,
        modules: &HashMap<Handle, Code>,
        descriptors: &Descriptors,
    ) -> Self {
        let stage = &info.stage;
        let inline: Option<&vk::ShaderModuleCreateInfo> =
            vk::find(stage.p_next, vk::SHADER_MODULE_CREATE_INFO);
        let inline = || inline.map(|it| code_at(it.p_code, it.code_size));
        let flags: Option<&vk::PipelineCreateFlags2CreateInfoKHR> =
            vk::find(info.p_next, vk::PIPELINE_FLAGS_2);
        let set_layouts = descriptors.pipeline_layouts.get(&info.layout);
        Self::of_stage(Stage {
            code: modules.get(&stage.module).cloned().or_else(inline),
            entry: vk::text(stage.p_name),
            specialization: stage.p_specialization_info.as_ref(),
            chains: &[stage.p_next, info.p_next],
            has_full_subgroups: stage.flags & vk::STAGE_FULL_SUBGROUPS != 0,
            set_layouts: set_layouts.map_or(&[], Vec::as_slice),
            uses_heap: flags.is_some_and(|it| it.flags & vk::PIPELINE_DESCRIPTOR_HEAP != 0),
        })
    }

    pub unsafe fn of_shader(info: &vk::ShaderCreateInfoEXT, descriptors: &Descriptors) -> Self {
        if info.code_type != vk::CODE_SPIRV {
            return Self::unknown();
        }
        Self::of_stage(Stage {
            code: Some(code_at(info.p_code.cast(), info.code_size)),
            entry: vk::text(info.p_name),
            specialization: info.p_specialization_info.as_ref(),
            chains: &[info.p_next],
            has_full_subgroups: info.flags & vk::SHADER_FULL_SUBGROUPS != 0,
            set_layouts: &descriptors.layouts(vk::list(info.p_set_layouts, info.set_layout_count)),
            uses_heap: info.flags & vk::SHADER_DESCRIPTOR_HEAP != 0,
        })
    }

    pub fn unknown() -> Self {
        // SAFETY: it has no pointers.
        unsafe { Self::of_stage(Stage::default()) }
    }

    unsafe fn of_stage(stage: Stage) -> Self {
        let mut values = Vec::new();
        if let Some(info) = stage.specialization {
            let data = vk::list(info.p_data.cast::<u8>(), info.data_size as u32);
            for entry in vk::list(info.p_map_entries, info.map_entry_count) {
                let bytes = data.iter().skip(entry.offset as usize).take(entry.size);
                let bits = bytes.rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                values.push([entry.constant_id.into(), bits]);
            }
        }
        let mut size: Option<&vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo> = None;
        let mut robustness: Option<&vk::PipelineRobustnessCreateInfoEXT> = None;
        for &chain in stage.chains {
            size = size.or(vk::find(chain, vk::REQUIRED_SUBGROUP_SIZE));
            robustness = robustness.or(vk::find(chain, vk::PIPELINE_ROBUSTNESS));
        }
        let mut layouts = stage.set_layouts.iter();
        let needs = if stage.uses_heap || layouts.any(|it| it.is_for_descriptor_buffer) {
            Err("the pipeline uses descriptor buffers or a descriptor heap")
        } else {
            let code = stage.code.as_ref();
            let needs = code.and_then(|code| needs_of(code, &stage.entry));
            needs.ok_or("the shader was not given as SPIR-V")
        };
        Self {
            code: stage.code,
            description: object! {
                entry: stage.entry,
                spec: values,
                subgroup_size: size.map(|it| it.required_subgroup_size),
                has_full_subgroups: stage.has_full_subgroups,
                robustness: robustness.map_or([0; 3], |it| [it.storage_buffers, it.uniform_buffers, it.images]),
            },
            needs,
            noted: OnceLock::new(),
        }
    }

    /// Its number in the journal, which gets it on the first call.
    pub fn number(&self, journal: &mut Journal) -> usize {
        let note = || {
            // SAFETY: any word is four bytes.
            let bytes = (self.code.as_ref()).map(|code| unsafe { code.align_to::<u8>().1 });
            let stored = bytes.map_or(Ok(()), |bytes| journal.store(bytes).map(drop));
            let description = self.description.clone().with("module", bytes.map(digest));
            (journal.pipeline_number(description), stored)
        };
        self.noted.get_or_init(note).0
    }

    /// Fails if none of its dispatches can be recorded.
    pub fn needs(&self) -> Result<&Needs, Skip> {
        self.noted.get().map_or(Ok(()), |noted| noted.1)?;
        self.needs.as_ref().map_err(|&why| why.into())
    }
}
