//! The summary as a web page and as JUnit XML. The engine escapes every value.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use regex::Regex;

use super::Summary;
use super::summary::{Bucket, INDEX, JSON, JUNIT};
use crate::files::Destination;
use crate::tools::printable;
use crate::{report, sys};

/// So much of a file is shown in the page, which links to the whole.
const SHOWN_BYTES: usize = 20_000;

/// The plot's size, inside its axes.
const PLOT: (f64, f64) = (400.0, 140.0);

/// Puts the buckets in order, and writes the summary in each of its forms.
pub fn write(summary: &mut Summary, folder: &Path) -> Result<()> {
    summary.buckets.sort_by_key(|it| {
        let size = std::cmp::Reverse(it.inputs.len());
        (it.status, it.kind, it.history, size, it.signature.clone())
    });
    let json = serde_json::to_string_pretty(summary)? + "\n";
    let (index, junit) = (index(summary, folder)?, junit(summary)?);
    for (name, text) in [(INDEX, index), (JUNIT, junit), (JSON, json)] {
        Destination::open(&folder.join(name))?.write(text.as_bytes())?;
    }
    Ok(())
}

/// The buckets must be in order.
fn index(summary: &Summary, folder: &Path) -> Result<String> {
    let mut rows = Vec::new();
    for (title, members) in fold(&summary.buckets) {
        let buckets = Vec::from_iter(members.iter().map(|member| {
            let details = details(&summary.buckets[member.index], folder);
            context! { id => member.index + 1, number => member.number, ..details }
        }));
        rows.push(context! { title, buckets });
    }
    let values = context! { rows, ..Value::from(Serde(summary)) };
    render("index.html", include_str!("index.html.jinja"), values)
}

fn details(bucket: &Bucket, folder: &Path) -> Value {
    let shown = |name| {
        if !bucket.has_report() {
            return String::new();
        }
        let path = folder.join(bucket.folder()).join(name);
        let text = std::fs::read_to_string(path).unwrap_or_default();
        let (start, rest) = text.split_at(text.floor_char_boundary(SHOWN_BYTES));
        format!("{start}{}", if rest.is_empty() { "" } else { "\n[...]" })
    };
    context! {
        folder => bucket.folder().display().to_string(),
        has_report => bucket.has_report(),
        script => report::script_name(sys::SHELL),
        assembly => shown(report::ASSEMBLY),
        output => shown(report::OUTPUT),
        points => plot(&bucket.trace),
        runs => bucket.trace.last().map_or(0, |&(runs, _)| runs),
        input_count => bucket.inputs.len(),
        ..Value::from(Serde(bucket))
    }
}

/// A bucket in a row of the table.
struct Member<'a> {
    index: usize,
    /// What tells it from the row's others.
    number: &'a str,
}

/// The table's rows, each with its title. Signatures that differ in one feature number share a row,
/// such as `Unsupported builtin: 8` and `Unsupported builtin: 13`, unless only one of them is new.
fn fold(buckets: &[Bucket]) -> Vec<(String, Vec<Member<'_>>)> {
    let mut sharers = BTreeMap::<_, usize>::new();
    for bucket in buckets {
        for (title, _) in without_a_number(&bucket.signature) {
            *sharers.entry((bucket.history, title)).or_default() += 1;
        }
    }
    let mut rows: Vec<(String, Vec<Member>)> = Vec::new();
    let mut row_of = BTreeMap::new();
    for (index, bucket) in buckets.iter().enumerate() {
        let shared = without_a_number(&bucket.signature)
            .find(|(title, _)| sharers[&(bucket.history, title.clone())] > 1);
        let (title, number) = shared.unwrap_or_else(|| (bucket.signature.clone(), ""));
        let key = (bucket.history, title.clone());
        let row = *row_of.entry(key).or_insert(rows.len());
        if row == rows.len() {
            rows.push((title, Vec::new()));
        }
        rows[row].1.push(Member { index, number });
    }
    for (_, members) in &mut rows {
        members.sort_by_key(|member| (member.number.len(), member.number));
    }
    rows
}

/// For each feature number in the signature: the signature with `N` in its place, and the number.
fn without_a_number(signature: &str) -> impl Iterator<Item = (String, &str)> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:exit status|line|signal) \d+|`.*`|[ %#=(](\d+)\b").expect("it is valid")
    });
    let numbers = NUMBER.captures_iter(signature);
    numbers.filter_map(|found| found.get(1)).map(|number| {
        let (before, after) = (&signature[..number.start()], &signature[number.end()..]);
        (format!("{before}N{after}"), number.as_str())
    })
}

fn junit(summary: &Summary) -> Result<String> {
    let values = Value::from(Serde(summary));
    render("junit.xml", include_str!("junit.xml.jinja"), values)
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
    let mut points = String::new();
    for (&(start, before), &(end, after)) in trace.iter().zip(&trace[1..]) {
        for (run, bytes) in [(start, before), (end, before), (end, after)] {
            let x = PLOT.0 * run as f64 / runs.max(1) as f64;
            let y = PLOT.1 * height(bytes) / height(last).max(1e-9);
            points += &format!("{x:.1},{y:.1} ");
        }
    }
    points
}
