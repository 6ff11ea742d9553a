//! A failure of spirv-opt in the form of its own tests: the module as `before`, and the flags.

use super::Study;
use super::folder::TOOL_ASSEMBLY;
use super::privacy::Privacy;
use super::shell_code::{commands, last_name, unquoted};
use crate::files::disassemble;
use crate::plan::Test;
use crate::tools::Cancel;

/// The flags that are no passes, each with what the test does for it. Some only print.
#[rustfmt::skip]
const OPTIONS: [(&str, &str); 16] = [
    ("--before-hlsl-legalization", "rules.SetBeforeHlslLegalization(true);"),
    ("--relax-block-layout", "rules.SetRelaxBlockLayout(true);"),
    ("--relax-logical-pointer", "rules.SetRelaxLogicalPointer(true);"),
    ("--relax-struct-store", "rules.SetRelaxStructStore(true);"),
    ("--scalar-block-layout", "rules.SetScalarBlockLayout(true);"),
    ("--skip-block-layout", "rules.SetSkipBlockLayout(true);"),
    ("--uniform-buffer-standard-layout", "rules.SetUniformBufferStandardLayout(true);"),
    ("--workgroup-scalar-block-layout", "rules.SetWorkgroupScalarBlockLayout(true);"),
    ("--allow-localsizeid", "rules.SetAllowLocalSizeId(true);"),
    ("--preserve-bindings", "options.set_preserve_bindings(true);"),
    ("--preserve-spec-constants", "options.set_preserve_spec_constants(true);"),
    ("--skip-validation", "options.set_run_validator(false);"),
    ("--validate-after-all", "optimizer.SetValidateAfterAll(true);"),
    ("--print-all", ""),
    ("--time-report", ""),
    ("-o", ""),
];

/// The test cannot do as these do.
const UNSUPPORTED: [&str; 3] = ["-Oconfig", "--preserve-interface", "--max-id-bound"];

/// The arguments for the smallest case, if the user's command is spirv-opt and nothing else.
pub(super) fn arguments(study: &Study) -> Option<Vec<String>> {
    let command = study.plan.test.users_command()?;
    let subject = study.smallest.subject();
    let command = command.with_args(subject.args.as_deref().unwrap_or(command.args()));
    let mut words = command.words_as_text();
    if command.program().is_none() {
        let [only] = <[_; 1]>::try_from(commands(&words[0])).ok()?;
        if words.len() > 1 || words[0].contains(['$', '%', '<', '>']) {
            return None;
        }
        words = Vec::from_iter(only.iter().map(|word| unquoted(word).to_owned()));
    } else {
        // A script of that name may do anything.
        command.compiled_program()?;
    }
    let (program, arguments) = words.split_first()?;
    let is_optimizer = last_name(program).starts_with("spirv-opt");
    is_optimizer.then(|| arguments.to_vec())
}

/// A test for GoogleTest that fails for as long as the bug is there.
pub(super) fn test(study: &Study, privacy: &Privacy, cancel: &Cancel) -> Option<String> {
    let case = study.readable.unwrap_or(study.smallest);
    let ([module], None) = (&case.modules[..], &case.pipelines) else {
        return None;
    };
    let mut passes = Vec::new();
    let mut settings = String::new();
    let mut environment = "spv1.6".to_owned();
    for flag in flags(&arguments(study)?) {
        let (name, value) = flag.split_once('=').unwrap_or((&flag, ""));
        if UNSUPPORTED.contains(&name) {
            return None;
        } else if name == "--target-env" {
            environment = value.into();
        } else if let Some(statement) = statement_for(name) {
            settings += &statement;
        } else {
            passes.push(format!("{:?}", privacy.hide(&flag)));
        }
    }
    let before = disassemble(module, &study.plan.edits.validation.programs(), cancel).ok()?;
    let before = String::from_utf8(before).ok()?;
    // No string of the module may end the literal.
    let fences = (0..=16).map(|length| "x".repeat(length));
    let fence = fences
        .into_iter()
        .find(|it| !before.contains(&format!("){it}\"")))?;
    let (major, minor) = module.version();
    Some(format!(
        r#"TEST(Optimizer, ReducedCase) {{
  const std::string before = R"{fence}(
{before}){fence}";
  const std::vector<std::string> flags = {{{passes}}};

  std::vector<uint32_t> binary, after;
  ASSERT_TRUE(SpirvTools(SPV_ENV_UNIVERSAL_{major}_{minor})
                  .Assemble(before, &binary,
                            SPV_TEXT_TO_BINARY_OPTION_PRESERVE_NUMERIC_IDS));
  Optimizer optimizer({environment});
  OptimizerOptions options;
  ValidatorOptions rules;
{settings}  options.set_validator_options(rules);
  ASSERT_TRUE(optimizer.RegisterPassesFromFlags(flags));
  ASSERT_TRUE(optimizer.Run(binary.data(), binary.size(), &after, options));
{expectation}}}
"#,
        passes = passes.join(", "),
        environment = constant_for(&environment)?,
        expectation = expectation(study)?,
    ))
}

/// Each flag with its value, as `--flag=value`. The module's name is left out.
fn flags(arguments: &[String]) -> Vec<String> {
    let mut flags: Vec<String> = Vec::new();
    for word in arguments
        .iter()
        .filter(|word| *word != "{}" && *word != "-")
    {
        match flags.last_mut() {
            Some(flag) if !word.starts_with('-') => *flag += &format!("={word}"),
            _ => flags.push(word.clone()),
        }
    }
    flags
}

/// As a line of the test, which may be empty.
fn statement_for(flag: &str) -> Option<String> {
    Some(match OPTIONS.iter().find(|(name, _)| *name == flag)? {
        (_, "") => String::new(),
        (_, statement) => format!("  {statement}\n"),
    })
}

/// What must hold once the optimizer has run. A crash or an error needs no more than the run.
fn expectation(study: &Study) -> Option<String> {
    match &study.plan.test {
        Test::BreaksValidity(_) => {
            let validator = study.modules[0].validity.validator()?.for_output();
            let mut lines = String::from("  ValidatorOptions output_rules;\n");
            for flag in validator.flags() {
                lines += &statement_for(flag)?.replace("rules.", "output_rules.");
            }
            let environment = match validator.environment() {
                "universal" => constant_for("spv1.6")?,
                named => constant_for(named)?,
            };
            lines += &format!(
                "  EXPECT_TRUE(SpirvTools({environment})\n                  \
                 .Validate(after.data(), after.size(), output_rules));\n"
            );
            Some(lines)
        }
        Test::WrongRewrite(_) => Some(format!(
            "  FAIL() << \"State what `after` must hold; {TOOL_ASSEMBLY} has the wrong code.\";\n"
        )),
        _ => Some(String::new()),
    }
}

/// `SPV_ENV_VULKAN_1_1` for `vulkan1.1`.
fn constant_for(environment: &str) -> Option<String> {
    if environment == "vulkan1.1spv1.4" {
        return Some("SPV_ENV_VULKAN_1_1_SPIRV_1_4".into());
    }
    let (family, version) = environment.split_at(environment.find(char::is_numeric)?);
    let family = match family {
        "spv" => "UNIVERSAL",
        "vulkan" => "VULKAN",
        "opencl" => "OPENCL",
        "opengl" => "OPENGL",
        _ => return None,
    };
    let (major, minor) = version.split_once('.')?;
    let (major, minor) = (major.parse::<u8>().ok()?, minor.parse::<u8>().ok()?);
    Some(format!("SPV_ENV_{family}_{major}_{minor}"))
}
