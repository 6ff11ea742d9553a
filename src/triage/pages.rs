//! The summary as a web page and as JUnit XML. The engine escapes every value.

use std::path::Path;

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::Summary;
use crate::report::{self, printable};

/// So much of a file is shown in the page, which links to the whole.
const SHOWN_BYTES: usize = 20_000;

/// The plot's size, inside its axes.
const PLOT: (f64, f64) = (400.0, 140.0);

pub fn index(summary: &Summary, folder: &Path) -> Result<String> {
    let details = summary.buckets.iter().map(|bucket| {
        let shown = |name| {
            let text = std::fs::read_to_string(folder.join(bucket.folder()).join(name)).unwrap_or_default();
            let (start, rest) = text.split_at(text.floor_char_boundary(SHOWN_BYTES));
            format!("{start}{}", if rest.is_empty() { "" } else { "\n[...]" })
        };
        let (assembly, output) = (shown(report::ASSEMBLY), shown(report::OUTPUT));
        context! { folder => bucket.folder().display().to_string(), assembly, output, points => plot(&bucket.trace), ..Value::from(Serde(bucket)) }
    });
    let buckets = Vec::from_iter(details);
    render(
        "index.html",
        include_str!("index.html.jinja"),
        context! { buckets, ..Value::from(Serde(summary)) },
    )
}

pub fn junit(summary: &Summary) -> Result<String> {
    render(
        "junit.xml",
        include_str!("junit.xml.jinja"),
        Value::from(Serde(summary)),
    )
}

/// The name's ending selects the escaping. XML has no way at all to hold a control character.
fn render(name: &str, template: &str, values: Value) -> Result<String> {
    let mut engine = Environment::new();
    engine.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .keep_trailing_newline(true)
            .build()?,
    );
    Ok(printable(&engine.render_named_str(name, template, values)?))
}

/// The points of a staircase: runs to the right, and the logarithm of the size upwards.
fn plot(trace: &[(usize, usize)]) -> String {
    let (Some(&(_, first)), Some(&(runs, last))) = (trace.first(), trace.last()) else {
        return String::new();
    };
    let height = |bytes: usize| (first as f64 / bytes as f64).ln();
    let point = |run: usize, bytes| {
        format!(
            "{:.1},{:.1} ",
            PLOT.0 * run as f64 / runs.max(1) as f64,
            PLOT.1 * height(bytes) / height(last).max(1e-9)
        )
    };
    trace
        .windows(2)
        .flat_map(|step| {
            [
                point(step[0].0, step[0].1),
                point(step[1].0, step[0].1),
                point(step[1].0, step[1].1),
            ]
        })
        .collect()
}
