//! What can be told from signatures alone: their kind, and whether two are of one bug.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{LazyRegex, payload, regex};
use crate::sys::EXCEPTIONS;
use crate::tools::{Wrong, WrongKind};

/// One line of text.
pub type Signature = String;

pub const HANG: &str = "hang";
pub(super) const OUT_OF_MEMORY: &str = "out of memory";

/// Comes between a wrong result's kind and its culprit.
pub(super) const FROM: &str = ", from ";
/// Comes before the name of a bug in an application's own shader.
pub(super) const UNDEFINED: &str = "undefined behaviour: ";
const VARYING: &str = "varying places";
/// A loop that allocates meets whichever limit comes first.
const RUNAWAY: &str = "hang or out of memory";

/// A pattern for the name of a signal, or of an exception on Windows.
static DEATH: LazyLock<String> = LazyLock::new(|| {
    let exceptions = EXCEPTIONS.map(|(_, name)| name).join("|");
    format!(r"SIG[A-Z]+|exception 0x[0-9a-f]{{8}}|{exceptions}")
});

/// In the order in which they matter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Crash,
    Sanitizer,
    Hang,
    OutOfMemory,
    /// The tool said what it cannot do, and exited.
    #[default]
    Error,
    /// A captured shader is undefined on its real data, so no driver is to blame.
    Undefined,
}

impl Kind {
    pub fn of(signature: &str) -> Self {
        static SANITIZER: LazyRegex = LazyRegex::new(r"^(?:\w+Sanitizer|UBSan): ");
        static CRASH: LazyLock<Regex> = LazyLock::new(|| {
            let others = concat!(
                r"^(?:signal |crash in |assertion `|uncaught |panic at |LLVM |NIR |ACO |corrupt heap)",
                r"|^exit status \d+ in |(?i:internal ?(?:compiler )?error)",
            );
            regex(&format!("^(?:{})|{others}", *DEATH))
        });
        match signature {
            _ if is_hang(signature) => Self::Hang,
            OUT_OF_MEMORY => Self::OutOfMemory,
            _ if signature.starts_with(UNDEFINED) => Self::Undefined,
            _ if SANITIZER.is_match(signature) => Self::Sanitizer,
            _ if CRASH.is_match(signature) => Self::Crash,
            _ => Self::Error,
        }
    }
}

fn is_hang(signature: &str) -> bool {
    [HANG, RUNAWAY].contains(&signature) || signature.starts_with("hang in ")
}

/// What is stable, if one module has given both signatures.
pub(super) fn common(first: &str, second: &str) -> Option<Signature> {
    if shows(first, second) {
        return Some(first.into());
    }
    common_place(first, second).or_else(|| payload::common(first, second))
}

/// A corrupt heap, for one, brings a program down wherever it is next used, and by any signal.
fn common_place(first: &str, second: &str) -> Option<Signature> {
    let both = [first, second];
    if both.iter().all(|it| is_hang(it) || *it == OUT_OF_MEMORY) {
        let is_only_time = both.iter().all(|it| ![OUT_OF_MEMORY, RUNAWAY].contains(it));
        return Some(if is_only_time { HANG } else { RUNAWAY }.into());
    }
    let (signal, words) = without_place(first)?;
    let (second_signal, second_words) = without_place(second)?;
    let signal = if signal == second_signal {
        signal
    } else {
        "crash"
    };
    (words == second_words).then(|| format!("{signal} in {VARYING}{words}"))
}

/// A crash's signal and its last words.
pub(super) fn without_place(signature: &str) -> Option<(&str, &str)> {
    static CRASH: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!("^({}|crash) in .*?((?: after .*)?)$", *DEATH)));
    if signature.starts_with("corrupt heap") {
        return Some(("SIGABRT", ""));
    }
    let [signal, words] = CRASH.captures(signature)?.extract().1;
    Some((signal, words))
}

/// Whether a run that has given `found` shows the failure `wanted`.
pub fn shows(wanted: &str, found: &str) -> bool {
    wanted == found
        || payload::fits(wanted, found)
        || lacks_culprit(wanted, found)
        || common_place(wanted, found).is_some_and(|common| common == wanted)
}

/// Whether `found` is a wrong result with a culprit, and `bare` the same without.
pub fn lacks_culprit(bare: &str, found: &str) -> bool {
    bare.starts_with("wrong result: ")
        && found.split_once(FROM).is_some_and(|(kind, _)| kind == bare)
}

/// A warning, if other crashes may well have this signature too.
pub fn weakness(signature: &str) -> Option<&'static str> {
    if signature.contains(VARYING) {
        return Some(
            "the place of the crash differs from run to run, as with a corrupt heap, so it is not \
             held and the bug may drift. A build with AddressSanitizer would tell such crashes apart",
        );
    }
    if signature == Wrong::of(WrongKind::Value).headline() {
        return Some(
            "the instruction at which the wrong result begins was not found. Any wrong value will \
             do, so the bug may drift",
        );
    }
    if signature == HANG {
        return Some(
            "the place of the hang was not found, or differs from run to run. Any hang will do, so \
             the bug may drift",
        );
    }
    static BARE: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^(?:{})$", *DEATH)));
    BARE.is_match(signature).then_some(
        "the crash has no message, and its place was not found: tracing may be forbidden here, or \
         the signal came from elsewhere. Any crash with that signal will do, so the bug may drift. \
         On macOS the place needs lldb, and a command that is the tool itself and no script",
    )
}

/// Whether they differ at most in offsets and line numbers, which move when the tool is rebuilt.
pub fn has_only_moved(old: &str, new: &str) -> bool {
    static POSITION: LazyRegex = LazyRegex::new(r"(\+)0x\w+|(\.[a-z]+[:(]| line )\d+");
    POSITION.replace_all(old, "$1$2") == POSITION.replace_all(new, "$1$2")
}
