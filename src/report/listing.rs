//! The module as GLSL or HLSL. A translation can lose the code, or the bug with it, so each one is
//! compiled back, and the test is run on the result.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use spirv::{ExecutionModel, Op, SourceLanguage};

use crate::analysis::{Facts, Rules};
use crate::ir::{Inst, Module};
use crate::tools::{Cancel, Tools};

/// The module may be one on which a translator hangs.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// DXC and Slang, in Khronos's registry of the tools that write SPIR-V.
const HLSL_GENERATORS: [u16; 2] = [14, 40];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Glsl,
    Hlsl,
}

pub struct Listing {
    pub source: String,
    /// Those with which glslang compiles it.
    pub flags: String,
    pub compiled: Module,
}

/// Why a report shows no listing in some language.
#[derive(Debug, thiserror::Error)]
pub enum LeftOut {
    #[error("{0} was not found")]
    Missing(&'static str),
    #[error("the module is not one shader")]
    Stage,
    #[error("spirv-cross cannot translate the module")]
    NotTranslated,
    #[error("the translation by spirv-cross does not compile")]
    NotCompiled,
    #[error("the translation by spirv-cross has lost the code")]
    LostCode,
}

impl Language {
    /// GLSL, and HLSL too for an author who wrote that or Slang.
    pub fn offered_for(original: &Module) -> Vec<Self> {
        use SourceLanguage::{HLSL, Slang};
        let says_hlsl = |inst: &Inst| matches!(inst.source_language(), Some(HLSL | Slang));
        if HLSL_GENERATORS.contains(&original.generator()) || original.insts().iter().any(says_hlsl)
        {
            vec![Self::Glsl, Self::Hlsl]
        } else {
            vec![Self::Glsl]
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Glsl => "GLSL",
            Self::Hlsl => "HLSL",
        }
    }

    pub const fn file(self) -> &'static str {
        match self {
            Self::Glsl => "reduced.glsl",
            Self::Hlsl => "reduced.hlsl",
        }
    }
}

impl Listing {
    /// A listing that compiles, though it may have lost the code.
    pub fn of(
        module: &Module,
        language: Language,
        tools: &Tools,
        cancel: &Cancel,
    ) -> Result<Self, LeftOut> {
        let cancel = cancel.at_most(TIME_LIMIT);
        let mut stages = module.insts().iter().filter_map(Inst::execution_model);
        let (Some(stage), None) = (stages.next().and_then(stage_name), stages.next()) else {
            return Err(LeftOut::Stage);
        };
        let find = |name| tools.find(name).map_err(|_| LeftOut::Missing(name));
        let translator = find("spirv-cross")?;
        let compiler =
            find("glslang").or_else(|missing| find("glslangValidator").or(Err(missing)))?;

        let (to_source, from_source): (&[&str], &[&str]) = match language {
            Language::Glsl => (
                &["--vulkan-semantics", "--version", "460", "--no-es", "-"],
                &["-V"],
            ),
            Language::Hlsl => (
                &["--hlsl", "--shader-model", "62", "-"],
                &["-V", "-D", "-e", "main"],
            ),
        };
        let source = translator.run(to_source, &module.to_bytes(), &cancel);
        let source = source.map_err(|_| LeftOut::NotTranslated)?;
        let (major, minor) = module.version();
        let version = format!("spirv{major}.{minor}");
        let flags = [from_source, &["--target-env", &version, "-S", stage]].concat();
        // glslang writes a binary to a named file only.
        let compile = || -> Result<Module> {
            let folder = tempfile::Builder::new().prefix("spvmin-").tempdir()?;
            let output = folder.path().join("compiled.spv");
            let mut args = vec!["--stdin".as_ref(), "-o".as_ref(), output.as_os_str()];
            args.extend(flags.iter().map(std::ffi::OsStr::new));
            compiler.run(args, &source, &cancel)?;
            Ok(Module::from_bytes(&fs::read(output)?)?)
        };
        let compiled = compile().map_err(|_| LeftOut::NotCompiled)?;
        Ok(Self {
            source: String::from_utf8_lossy(&source).into_owned(),
            flags: flags.join(" "),
            compiled,
        })
    }

    /// Whether the module does something, and its listing nothing.
    pub fn has_lost_code_of(&self, module: &Module) -> bool {
        let has_code = |module: &Module| {
            let facts = Facts::new(module.clone(), Rules::VULKAN);
            let is_code = |inst: &Inst| {
                !inst.is_variable()
                    && !inst.is_line()
                    && !facts.is_debug_info(inst)
                    && inst.op() != Op::FunctionCall
            };
            let ends_or_branches = |inst: &Inst| inst.is_merge() || inst.op() == Op::Kill;
            facts.code().any(is_code) || facts.insts().iter().any(ends_or_branches)
        };
        has_code(module) && !has_code(&self.compiled)
    }
}

/// As glslang's `-S` takes it.
fn stage_name(model: ExecutionModel) -> Option<&'static str> {
    use ExecutionModel::*;
    Some(match model {
        Vertex => "vert",
        TessellationControl => "tesc",
        TessellationEvaluation => "tese",
        Geometry => "geom",
        Fragment => "frag",
        GLCompute => "comp",
        TaskNV | TaskEXT => "task",
        MeshNV | MeshEXT => "mesh",
        RayGenerationKHR => "rgen",
        IntersectionKHR => "rint",
        AnyHitKHR => "rahit",
        ClosestHitKHR => "rchit",
        MissKHR => "rmiss",
        CallableKHR => "rcall",
        Kernel => return None,
    })
}
