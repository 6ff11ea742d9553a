//! What each setting has reached on each case, and how two settings compare.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Score {
    pub bytes: usize,
    pub runs: usize,
    pub invalid: usize,
}

/// By the name of the case.
pub type Scores = BTreeMap<String, Score>;

/// A folder with a file for each setting.
pub struct Store(pub PathBuf);

impl Store {
    pub fn read(&self, setting: &str) -> Result<Scores> {
        read(&self.0.join(setting))
    }

    /// Adds to what the setting has reached on other cases.
    pub fn add(&self, setting: &str, scores: &Scores) -> Result<()> {
        let mut all = self.read(setting).unwrap_or_default();
        all.extend(scores.clone());
        std::fs::create_dir_all(&self.0)?;
        Ok(std::fs::write(
            self.0.join(setting),
            serde_json::to_vec(&all)?,
        )?)
    }

    /// For each case, the fewest bytes that any setting has reached, and that setting.
    pub fn smallest(&self) -> Result<BTreeMap<String, (usize, String)>> {
        let mut smallest = BTreeMap::new();
        for entry in std::fs::read_dir(&self.0)? {
            let entry = entry?;
            for (case, score) in read(&entry.path())? {
                let reached = (
                    score.bytes,
                    entry.file_name().to_string_lossy().into_owned(),
                );
                let best = smallest.entry(case).or_insert(reached.clone());
                *best = reached.min(best.clone());
            }
        }
        Ok(smallest)
    }

    /// A row for each family, with geometric means; then the `worst` cases.
    pub fn print(&self, scores: &Scores, beside: &Scores, worst: usize) -> Result<()> {
        let smallest = self.smallest()?;
        let floor = |case: &str| scores[case].bytes as f64 / smallest[case].0 as f64;
        let mut families: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for case in scores.keys() {
            let family = case.split(['.', '/']).next().unwrap_or_default();
            families.entry(family).or_default().push(case);
        }
        let mut all = Vec::from_iter(scores.keys().map(String::as_str));
        println!("family      cases  bytes   runs  floor   bytes and runs beside   invalid");
        for (family, cases) in families.iter().chain([(&"all", &all)]) {
            let own =
                |of: fn(&Score) -> usize| mean(cases.iter().map(|&it| of(&scores[it]) as f64));
            let ratio = |of: fn(&Score) -> usize| {
                let pairs = cases
                    .iter()
                    .filter_map(|&it| scores.get(it).zip(beside.get(it)));
                mean(pairs.map(|(ours, other)| of(ours) as f64 / of(other) as f64))
            };
            println!(
                "{family:10} {:6} {:6.0} {:6.1} {:6.3} {:11.4} {:11.4} {:9}",
                cases.len(),
                own(|score| score.bytes),
                own(|score| score.runs),
                mean(cases.iter().map(|case| floor(case))),
                ratio(|score| score.bytes),
                ratio(|score| score.runs),
                cases.iter().map(|&it| scores[it].invalid).sum::<usize>(),
            );
        }
        all.sort_by(|one, other| floor(other).total_cmp(&floor(one)));
        for &case in all.iter().take(worst) {
            let (least, setting) = &smallest[case];
            println!(
                "{case}: {} bytes, and {least} in {setting}",
                scores[case].bytes
            );
        }
        Ok(())
    }
}

fn read(path: &Path) -> Result<Scores> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
    Ok(serde_json::from_slice(&bytes)?)
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let logarithms = Vec::from_iter(values.map(f64::ln));
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}
