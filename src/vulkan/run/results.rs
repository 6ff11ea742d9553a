//! What a run wrote: as digests, as files, and compared with an earlier run.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use super::{npy, picture};
use crate::reflect::{Bytes, Given, MAX_TOTAL_BYTES, Resource, Shape};
use crate::semantics::{Kind, Scalar};

/// Lists the files of a saved run, so that those left by an earlier one do not count.
const INDEX: &str = "index.txt";

/// Each resource and, for an output, its contents after the run.
pub struct Results(pub(super) Vec<(Resource, Option<Bytes>)>);

impl Results {
    pub fn output(&self, name: &str) -> Option<&[u8]> {
        let mut outputs = self.outputs();
        Some(outputs.find(|output| output.0.name == name)?.1)
    }

    /// The outputs that are not as they were before the run, by name.
    pub fn changed(&self) -> Vec<(String, Vec<u8>)> {
        let changed = self.0.iter().filter_map(|(resource, after)| {
            let after = after.as_ref().filter(|&after| *after != resource.bytes)?;
            Some((resource.name.clone(), after.to_vec()))
        });
        changed.collect()
    }

    fn outputs(&self) -> impl Iterator<Item = (&Resource, &[u8])> {
        self.0
            .iter()
            .filter_map(|(resource, after)| Some((resource, after.as_deref()?)))
    }

    pub fn digests(&self) -> impl Iterator<Item = String> {
        self.outputs()
            .map(|(resource, after)| format!("{:016x}  {}", xxh3_64(after), resource.name))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let write = |name: String, bytes: &[u8]| {
            let path = folder.join(&name);
            fs::write(&path, bytes)
                .with_context(|| format!("cannot write {}", path.display()))
                .map(|()| name + "\n")
        };
        let mut index = String::new();
        for (resource, _) in self.0.iter().filter(|(resource, _)| !resource.is_target()) {
            index += &write(format!("{}.in", resource.name), &resource.bytes)?;
        }
        for (resource, after) in self.outputs() {
            index += &write(format!("{}.out", resource.name), after)?;
            if let Shape::Image(image, _) = &resource.shape {
                index += &write(
                    format!("{}.png", resource.name),
                    &picture::encode(image, after)?,
                )?;
            }
        }
        write(INDEX.into(), index.as_bytes()).map(drop)
    }
}

/// A folder that [`Results::save`] wrote.
pub struct Saved {
    folder: PathBuf,
    files: Vec<String>,
}

impl Saved {
    pub fn open(folder: &Path) -> Result<Self> {
        let index = read(&folder.join(INDEX))
            .with_context(|| format!("{} holds no saved run", folder.display()))?;
        let index = String::from_utf8_lossy(&index);
        Ok(Self {
            folder: folder.into(),
            files: index.lines().map(Into::into).collect(),
        })
    }

    /// The contents of a file, if the run has saved it.
    fn file(&self, name: String) -> Result<Option<Vec<u8>>> {
        let is_saved = self.files.contains(&name);
        is_saved.then(|| read(&self.folder.join(name))).transpose()
    }

    /// The files with this ending, each with the name of its resource.
    fn files_with(&self, ending: &str) -> impl Iterator<Item = (&str, PathBuf)> {
        let files = self.files.iter();
        files.filter_map(move |file| Some((file.strip_suffix(ending)?, self.folder.join(file))))
    }

    /// The saved inputs, by name.
    pub fn inputs(&self) -> Result<Vec<(String, Given)>> {
        let input = |(name, path): (&str, PathBuf)| Ok((name.into(), read_input(&path)?));
        self.files_with(".in").map(input).collect()
    }

    /// The saved outputs, by name.
    pub fn outputs(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let output = |(name, path): (&str, PathBuf)| Ok((name.into(), read(&path)?));
        self.files_with(".out").map(output).collect()
    }

    /// A line for each output that differs. A run that lacks an output has left it as it was.
    pub fn differences(&self, results: &Results, tolerance: f64) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for (resource, after) in results.outputs() {
            let name = &resource.name;
            let saved = self.file(format!("{name}.out"))?;
            let saved = saved.as_deref().unwrap_or(&resource.bytes);
            if let Some(difference) = difference(resource, saved, after, tolerance) {
                lines.push(format!("{name} differs: {difference}"));
            }
        }
        for (name, path) in self.files_with(".out") {
            if results.output(name).is_some() {
                continue;
            }
            let after = read(&path)?;
            let before = self.file(format!("{name}.in"))?;
            let before = before.unwrap_or_else(|| vec![0; after.len()]);
            if before != after {
                lines.push(format!("{name} differs: only the saved run writes it"));
            }
        }
        Ok(lines)
    }
}

fn difference(resource: &Resource, saved: &[u8], now: &[u8], tolerance: f64) -> Option<String> {
    if saved.len() != now.len() {
        let (old, new) = (saved.len(), now.len());
        return Some(format!("it had {old} bytes, and has {new}"));
    }
    let texel = resource.shape.texel();
    let is_normalized = texel.is_some_and(|texel| texel.is_normalized);
    let is_close = |scalar: Scalar, old: f64, new: f64| match scalar.kind {
        Kind::Float if old.is_finite() && new.is_finite() => {
            (old - new).abs() <= tolerance * old.abs().max(new.abs()).max(1.0)
        }
        Kind::Float => old.is_nan() && new.is_nan(),
        // The least change of a float can tip the rounding.
        _ => {
            is_normalized && (old - new).abs() <= (tolerance * 2f64.powi(scalar.bits as i32)).ceil()
        }
    };
    let mut differs: Vec<bool> = saved.iter().zip(now).map(|(old, new)| old != new).collect();
    let values = |offset: usize, scalar: Scalar| {
        (scalar.read(&saved[offset..]), scalar.read(&now[offset..]))
    };
    resource.layout.visit(0..now.len(), &mut |offset, scalar| {
        let (old, new) = values(offset, scalar);
        if is_close(scalar, old, new) {
            differs[offset..][..scalar.bytes()].fill(false);
        }
    });
    let first = differs.iter().position(|&differs| differs)?;
    let mut line = format!("byte {first} was {}, and is {}", saved[first], now[first]);
    resource.layout.visit(0..now.len(), &mut |offset, scalar| {
        if (offset..offset + scalar.bytes()).contains(&first) {
            let (old, new) = values(offset, scalar);
            line = format!("the number at byte {offset} was {old}, and is {new}");
        }
    });
    Some(line)
}

/// Raw bytes, the elements of NumPy's array, or a picture if the name ends in `.png`.
pub fn read_input(path: &Path) -> Result<Given> {
    let bytes = read(path)?;
    let ending = path.extension().unwrap_or_default();
    if ending.eq_ignore_ascii_case("png") {
        picture::decode(&bytes).map(Given::Picture)
    } else if ending.eq_ignore_ascii_case("npy") || bytes.starts_with(npy::MAGIC) {
        npy::decode(&bytes).map(Given::Bytes)
    } else {
        ensure!(
            !ending.eq_ignore_ascii_case("npz"),
            "a .npz file is a zip archive of arrays; unpack it, and give one .npy file"
        );
        Ok(Given::Bytes(bytes))
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let count = File::open(path).and_then(|file| {
        file.take(MAX_TOTAL_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
    });
    let count = count.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        count <= MAX_TOTAL_BYTES,
        "{} is larger than the limit of {} MiB",
        path.display(),
        MAX_TOTAL_BYTES >> 20
    );
    Ok(bytes)
}
