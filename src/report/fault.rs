//! For an application's shader that is undefined on its real data: how, and where in its source.

use super::folder::{MODULE, ORIGINAL};
use super::markdown::captioned;
use super::privacy::Privacy;
use super::{Origin, Study};

pub fn section(study: &Study, privacy: &Privacy) -> Option<String> {
    let fault = study.smallest.guide.as_ref()?.fault.as_ref()?;
    let (shown, file) = match study.original_fault {
        Some(original) => (original, ORIGINAL),
        None => (fault, MODULE),
    };
    let caption = format!(
        "## The shader's own bug\n\nOn the application's data, the shader does what Vulkan leaves undefined. \
         So any result is allowed, and no driver is to blame. The ids are those of `{file}`."
    );
    let mut parts = vec![captioned(&caption, &privacy.hide(&shown.to_string()))];
    let own = &study.modules[0];
    if own.origin.is_some() {
        let sites = fault.sites.iter().flatten().cloned().collect();
        let origin = Origin::of(own.original, &study.smallest.modules[0].with_insts(sites));
        let lines = Vec::from_iter(origin.lines.iter().map(ToString::to_string));
        parts.push(match lines.is_empty() {
            false => captioned("It is at:", &privacy.hide(&lines.join("\n"))),
            true => captioned(
                "The application's module has no source lines, which a compiler's `-g` adds. It is in:",
                &privacy.hide(&origin.functions.join("\n")),
            ),
        });
    }
    Some(parts.join("\n\n"))
}
