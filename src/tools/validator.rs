//! `spirv-val`, and the choice of the environment to which candidates are held.

use std::path::{Path, PathBuf};

use serde::Serialize;
use spirv::Capability;

use super::programs::Tool;
use super::scratch::Scratch;
use super::{Cancel, Ending, ToolError, Tools};
use crate::ir::{Inst, Module};

/// How candidates are validated before they are tested.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Validation {
    /// Use only the built-in structural check.
    pub disabled: bool,
    /// A folder with the SPIRV-Tools programs, searched before `SPVMIN_TOOLS`, `PATH` and the Vulkan SDK.
    #[serde(skip)]
    pub tools: Option<PathBuf>,
    /// The validator's `--target-env`. By default, the strictest one that the input passes.
    pub target_env: Option<String>,
    /// More arguments for the validator.
    pub args: Vec<String>,
}

/// What the validator makes of the input.
#[derive(Clone, Debug)]
pub enum Validity {
    Valid(Validator),
    /// With the validator's words.
    Invalid(String),
    /// The validator crashed or hung, in this way.
    ValidatorCrashed(String),
    NoValidator,
    Disabled,
}

#[derive(Clone, Debug)]
pub struct Validator {
    tool: Tool,
    /// `None` for the universal rules.
    env: Option<String>,
    flags: Vec<String>,
}

/// Each flag by which the validator allows what a feature or an extension of Vulkan grants. One that
/// allows all that another does comes before it.
const RELAXATIONS: [&str; 7] = [
    "--scalar-block-layout",
    "--uniform-buffer-standard-layout",
    "--relax-block-layout",
    "--workgroup-scalar-block-layout",
    "--allow-localsizeid",            // maintenance4
    "--allow-offset-texture-operand", // maintenance8
    "--allow-vulkan-32-bit-bitwise",  // maintenance9
];

/// It says that the input is not legal yet, and so does not excuse what a tool makes of that.
const BEFORE_LEGALIZATION: &str = "--before-hlsl-legalization";

impl Validation {
    /// The rules for a tool's output.
    pub(crate) fn for_output(&self) -> Self {
        let mut strict = self.clone();
        strict.args.retain(|arg| arg != BEFORE_LEGALIZATION);
        strict
    }

    /// Where the SPIRV-Tools are.
    pub(crate) fn programs(&self) -> Tools {
        Tools {
            folder: self.tools.clone(),
            target_env: self.target_env.clone(),
        }
    }

    fn tool(&self) -> Option<Tool> {
        self.programs()
            .find("spirv-val")
            .ok()
            .filter(|_| !self.disabled)
    }

    fn validator(&self, tool: &Tool, env: Option<&str>, extra: &[&str]) -> Validator {
        let flags = self
            .args
            .iter()
            .cloned()
            .chain(extra.iter().map(|&flag| flag.into()))
            .collect();
        Validator {
            tool: tool.clone(),
            env: env.map(String::from),
            flags,
        }
    }

    /// The one validator that accepts whatever [`Validity::of`] finds an environment for.
    pub(crate) fn most_lenient(&self, cancel: &Cancel) -> Result<Option<Validator>, ToolError> {
        let Some(tool) = self.tool() else {
            return Ok(None);
        };
        let extra = match self.target_env {
            Some(_) => Vec::new(),
            None => relaxations_of(&tool, cancel)?,
        };
        let validator = self.validator(&tool, self.target_env.as_deref(), &extra);
        validator.check_arguments(cancel)?;
        Ok(Some(validator))
    }

    /// The first version of Vulkan that the module passes as it is, or else the first that it passes
    /// with some features, and then with only those that it needs.
    fn strictest_vulkan(
        &self,
        tool: &Tool,
        module: &Module,
        cancel: &Cancel,
    ) -> Result<Option<Validator>, ToolError> {
        let bytes = module.to_bytes();
        let passes = |env, flags: &[&str]| {
            let complaint = self
                .validator(tool, Some(env), flags)
                .complaint(&bytes, cancel);
            complaint.map(|complaint| complaint.is_none())
        };
        let versions = vulkan_versions(module.version());
        for &env in &versions {
            if passes(env, &[])? {
                return Ok(Some(self.validator(tool, Some(env), &[])));
            }
        }
        let known = relaxations_of(tool, cancel)?;
        for env in versions {
            if !passes(env, &known)? {
                continue;
            }
            let mut needed = known.clone();
            for flag in &known {
                let fewer = Vec::from_iter(needed.iter().copied().filter(|other| other != flag));
                if passes(env, &fewer)? {
                    needed = fewer;
                }
            }
            return Ok(Some(self.validator(tool, Some(env), &needed)));
        }
        Ok(None)
    }
}

/// Those that this validator lists in its help. An older one lacks some.
fn relaxations_of(tool: &Tool, cancel: &Cancel) -> Result<Vec<&'static str>, ToolError> {
    let (_, help, _) = tool.attempt(["--help"], &[], cancel)?;
    let help = String::from_utf8_lossy(&help);
    Ok(Vec::from_iter(
        RELAXATIONS.into_iter().filter(|flag| help.contains(flag)),
    ))
}

impl Validity {
    /// Finds the strictest environment that the module passes.
    pub fn of(module: &Module, options: &Validation, cancel: &Cancel) -> Result<Self, ToolError> {
        let Some(tool) = options.tool() else {
            return Ok(if options.disabled {
                Self::Disabled
            } else {
                Self::NoValidator
            });
        };
        match Self::by(&tool, module, options, cancel) {
            Err(ToolError::Crashed(_, how)) => Ok(Self::ValidatorCrashed(how)),
            other => other,
        }
    }

    fn by(
        tool: &Tool,
        module: &Module,
        options: &Validation,
        cancel: &Cancel,
    ) -> Result<Self, ToolError> {
        let last = options.validator(tool, options.target_env.as_deref(), &[]);
        if last.args().next().is_some() {
            last.check_arguments(cancel)?;
        }
        // Vulkan has neither of these, and asking about a large library takes seconds.
        let mut capabilities = module.insts().iter().map_while(Inst::capability);
        let is_kernel = capabilities
            .any(|capability| matches!(capability, Capability::Kernel | Capability::Linkage));
        if options.target_env.is_none()
            && !is_kernel
            && let Some(validator) = options.strictest_vulkan(tool, module, cancel)?
        {
            return Ok(Self::Valid(validator));
        }
        Ok(match last.complaint(&module.to_bytes(), cancel)? {
            None => Self::Valid(last),
            Some(complaint) => Self::Invalid(complaint),
        })
    }

    pub fn validator(&self) -> Option<&Validator> {
        if let Self::Valid(validator) = self {
            Some(validator)
        } else {
            None
        }
    }
}

/// The first Vulkan version that takes this SPIR-V, then later ones that allow more.
fn vulkan_versions(spirv: (u8, u8)) -> Vec<&'static str> {
    let mut versions = vec![match spirv {
        (_, 0) => "vulkan1.0",
        (_, 1..=3) => "vulkan1.1",
        (_, 4) => "vulkan1.1spv1.4",
        (_, 5) => "vulkan1.2",
        _ => "vulkan1.3",
    }];
    versions.extend(["vulkan1.3", "vulkan1.4"]);
    versions.dedup();
    versions
}

impl Validator {
    /// The one for what a tool makes of a module that this one accepts.
    pub fn for_output(&self) -> Self {
        let mut strict = self.clone();
        strict.flags.retain(|flag| flag != BEFORE_LEGALIZATION);
        strict
    }

    pub fn is_vulkan(&self) -> bool {
        self.env
            .as_ref()
            .is_some_and(|env| env.starts_with("vulkan"))
    }

    pub fn environment(&self) -> &str {
        self.env.as_deref().unwrap_or("universal")
    }

    pub fn flags(&self) -> &[String] {
        &self.flags
    }

    /// How a person would call it.
    pub fn command_line(&self) -> String {
        Vec::from_iter(["spirv-val"].into_iter().chain(self.args())).join(" ")
    }

    pub fn program(&self) -> &Path {
        &self.tool.path
    }

    /// What is wrong with the module, if anything.
    pub fn complaint(&self, module: &[u8], cancel: &Cancel) -> Result<Option<String>, ToolError> {
        match self.tool.run(self.args().chain(["-"]), module, cancel) {
            Ok(_) => Ok(None),
            Err(ToolError::Refused(_, words)) => Ok(Some(words)),
            Err(error) => Err(error),
        }
    }

    /// Whether each module is valid; `None` where the validator crashes. Starting the validator costs ten times as much as checking a
    /// shader, so it gets a folder of them. If it crashes, or is too old for that, it gets each alone.
    pub fn accepts_each(
        &self,
        modules: impl Iterator<Item = Vec<u8>>,
        cancel: &Cancel,
    ) -> anyhow::Result<Vec<Option<bool>>> {
        let scratch = Scratch::new()?;
        let mut paths = Vec::new();
        let folder = scratch.path().join("modules");
        std::fs::create_dir(&folder)?;
        for (number, module) in modules.enumerate() {
            paths.push(folder.join(format!("{number}.spv")));
            std::fs::write(&paths[number], module)?;
        }
        let (end, _, errors) =
            self.tool
                .attempt(self.args().map(Path::new).chain([&*folder]), &[], cancel)?;
        let errors = String::from_utf8_lossy(&errors);
        let verdicts = Vec::from_iter(
            paths
                .iter()
                .map(|path| !errors.contains(&format!("error: {}:", path.display()))),
        );
        if end == Ending::Exited(verdicts.contains(&false).into()) {
            return Ok(verdicts.into_iter().map(Some).collect());
        }
        paths
            .iter()
            .map(|path| match self.complaint(&std::fs::read(path)?, cancel) {
                Err(ToolError::Crashed(..)) => Ok(None),
                complaint => Ok(Some(complaint?.is_none())),
            })
            .collect()
    }

    fn args(&self) -> impl Iterator<Item = &str> {
        self.env
            .iter()
            .flat_map(|env| ["--target-env", env])
            .chain(self.flags.iter().map(String::as_str))
    }

    /// A mistyped argument must not pass for an invalid input.
    fn check_arguments(&self, cancel: &Cancel) -> Result<(), ToolError> {
        match self.tool.run(self.args().chain(["--version"]), &[], cancel) {
            Err(ToolError::Refused(name, words)) => {
                let args = Vec::from_iter(self.args()).join(" ");
                Err(ToolError::Refused(
                    name,
                    format!("it does not take `{args}`: {words}"),
                ))
            }
            Err(ToolError::Crashed(..)) => Ok(()),
            other => other.map(drop),
        }
    }
}
