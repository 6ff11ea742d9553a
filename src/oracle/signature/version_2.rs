//! Recognizes a failure by the signature that the second version of the rules gave it, which users
//! have in their stored triages and journals.
//!
//! That gave a hang and a silent exit no place, and a wrong result no culprit. It kept types and the digits before a word, dropped some numbers of
//! features, left out the later paragraphs of an exception's text, and cut off long data.

use regex::Regex;

use super::{HANG, LazyRegex, lacks_culprit, normalize, payload, shows};

/// Whether a failure whose signature is now `new` has had the signature `old`, or has it still.
pub fn was_called(new: &str, old: &str) -> bool {
    static RUN_IN_ID: LazyRegex = LazyRegex::new(r"\b\d+([a-z]{2,})\b");
    static TRACEBACK: LazyRegex = LazyRegex::new(r"^exit status \d+ in \S+\.py!");
    static SILENT_EXIT: LazyRegex = LazyRegex::new(r"^exit status \d+$");
    if new == old || shows(new, old) || (old.starts_with(HANG) && shows(old, new)) {
        return true;
    }
    if lacks_culprit(old, new) {
        return true;
    }
    if SILENT_EXIT.is_match(old) && new.starts_with(&format!("{old} in ")) && !new.contains(": ") {
        return true;
    }
    let updated = normalize::without_types(&RUN_IN_ID.replace_all(old, "_$1"));
    let pattern = regex::escape(&updated).replace('_', r"(?:_|\d+)");
    let end = if TRACEBACK.is_match(old) {
        "(?:$|[:;] )"
    } else {
        "$"
    };
    let is_same = Regex::new(&format!("^{pattern}{end}")).is_ok_and(|it| it.is_match(new));
    is_same || shows(new, &updated) || payload::was_cut_off(new, old, normalize::MAX_CHARS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_signature_is_recognized_and_another_bugs_is_not() {
        let python = "exit status 1 in a.py!f: CheckError: Check Error";
        for (old, new, is_same) in [
            ("hang", "hang in cc!fold", true),
            ("exit status 1", "exit status 1 in libcc.so!fold", true),
            ("hang in cc!lower", "hang in cc!fold", false),
            ("no null for '!ir.struct<(i32)>'", "no null for '_'", true),
            ("value 18has no type", "value _has no type", true),
            (
                "unhandled _ of GLSL.std._",
                "unhandled 69 of GLSL.std.450",
                true,
            ),
            ("unhandled opcode 63", "unhandled opcode 69", false),
            (python, &format!("{python}: no discard"), true),
            (
                "exit status 1: error",
                "exit status 1: error: no discard",
                false,
            ),
        ] {
            assert_eq!(was_called(new, old), is_same, "{old}");
        }
    }
}
