//! `--keep-interface`, judged by spirv-cross's reflection.

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::common::{Run, Sandbox, project, tool};

/// The reflection with each type spelled out in place, and with no ids or debug names.
fn reflect(sandbox: &Sandbox, file: &str) -> Option<Value> {
    let ran = sandbox
        .command(tool("spirv-cross"))
        .args([file, "--reflect"])
        .run();
    let mut all: Value = ran
        .status
        .success()
        .then(|| serde_json::from_slice(&ran.stdout).unwrap())?;
    let [types, entries] =
        ["types", "entryPoints"].map(|key| all.as_object_mut().unwrap().remove(key));
    Some(json!([entries, plain(&all, &types.unwrap_or_default(), 0)]))
}

fn plain(value: &Value, types: &Value, depth: usize) -> Value {
    match value {
        // A buffer reference can lead back to its own type.
        Value::String(name) if name.starts_with('_') && depth > 8 => Value::Null,
        Value::String(name) if types.get(name).is_some() => plain(&types[name], types, depth + 1),
        Value::Array(parts) => parts.iter().map(|part| plain(part, types, depth)).collect(),
        Value::Object(fields) => {
            let kept = fields
                .iter()
                .filter(|(key, _)| !matches!(key.as_str(), "name" | "variable_id"));
            kept.map(|(key, field)| (key.clone(), plain(field, types, depth)))
                .collect()
        }
        _ => value.clone(),
    }
}

/// Every candidate is interesting, so all that can go goes.
#[test]
fn the_reflected_interface_of_the_corpora_stays_equal() {
    let paths = std::fs::read_dir(project("corpora"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = Vec::from_iter(paths.filter(|path| {
        path.extension()
            .is_some_and(|end| end == "spv" || end == "spvasm")
    }));
    let is_compared = |path: &&std::path::PathBuf| {
        let (sandbox, name) = (Sandbox::new(), path.display());
        sandbox.run(&format!("apply '{name}' -o in.spv")).succeeds();
        // It reflects no kernel and no library.
        let Some(before) = reflect(&sandbox, "in.spv") else {
            return false;
        };
        sandbox
            .run("in.spv -o kept.spv -j1 --keep-interface --skip-pass renumber-ids -- true")
            .succeeds();
        assert_eq!(
            reflect(&sandbox, "kept.spv").as_ref(),
            Some(&before),
            "{name}"
        );
        assert!(
            sandbox.read("kept.spv").len() < sandbox.read("in.spv").len(),
            "{name} has not shrunk"
        );
        sandbox.run("in.spv -o free.spv -j1 -- true").succeeds();
        assert_ne!(reflect(&sandbox, "free.spv"), Some(before), "{name}");
        true
    };
    assert!(paths.par_iter().filter(is_compared).count() >= paths.len() - 2);
}
