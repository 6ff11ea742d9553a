//! NumPy's file of one array: a magic string, a version, a header that is a Python dictionary, and
//! the elements.

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// The elements as a shader reads them: little-endian, with the last index changing fastest.
pub(super) fn decode(file: &[u8]) -> Result<Vec<u8>> {
    let (header, data) = split(file)?;
    let field = |name: &str, value: &str| {
        let pattern = Regex::new(&format!(r#"['"]{name}['"]\s*:\s*({value})"#))?;
        let found = pattern.captures(&header);
        let found = found.with_context(|| format!("the .npy header has no `{name}`"))?;
        anyhow::Ok(found[1].to_string())
    };
    let element = field("descr", r#"\[.*\]|['"][^'"]*['"]"#)?;
    let is_fortran = field("fortran_order", "True|False")? == "True";
    let shape = lengths(&field("shape", r"\([^)]*\)")?)?;
    let count = shape.iter().try_fold(1, |n: usize, &it| n.checked_mul(it));
    let count = count.context("the array's shape is too large")?;
    ensure!(count > 0, "the array is empty");

    ensure!(
        !Regex::new(r#"['"]\|O\d*['"]"#)?.is_match(&element),
        "it is an array of Python objects; convert it with `astype`, and save it again"
    );
    let mut data = data.to_vec();
    let size = if element.starts_with('[') {
        ensure!(
            !Regex::new(r#"['"]>[a-z]\d+['"]"#)?.is_match(&element),
            "its records have big-endian fields; convert it with `astype`, and save it again"
        );
        (data.len() / count).max(1)
    } else {
        to_little_endian(element.trim_matches(['\'', '"']), &mut data)?
    };
    ensure!(
        size.checked_mul(count) == Some(data.len()),
        "the array has {count} elements of type {element}, which {} bytes of data do not match",
        data.len()
    );
    Ok(if is_fortran {
        in_c_order(&data, &shape, size)
    } else {
        data
    })
}

/// The header and the data.
fn split(file: &[u8]) -> Result<(String, &[u8])> {
    const CUT: &str = "the .npy file ends inside its header";
    let rest = file.strip_prefix(MAGIC);
    let (length, rest) = match rest.context("it does not start as a .npy file does")? {
        &[1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        &[2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        [] | [1..=3, ..] => bail!(CUT),
        [version, ..] => bail!("it is a .npy file of version {version}; only 1 to 3 are read"),
    };
    let (header, data) = rest.split_at_checked(length as usize).context(CUT)?;
    Ok((String::from_utf8_lossy(header).into_owned(), data))
}

/// Of a tuple such as `(3, 4)`. Python 2 wrote `(3L, 4L)`.
fn lengths(tuple: &str) -> Result<Vec<usize>> {
    let words = tuple.split(['(', ')', ',', ' ', 'L']);
    let lengths = words.filter(|word| !word.is_empty()).map(str::parse);
    let lengths = lengths.collect::<Result<_, _>>();
    lengths.with_context(|| format!("the array's shape {tuple} is no list of lengths"))
}

/// Returns an element's size. Its type is a byte order, a kind and that size, as in `>f4`.
fn to_little_endian(element: &str, data: &mut [u8]) -> Result<usize> {
    let parts = Regex::new(r"^([<>|=]?)([biufcV])([1-9][0-9]{0,5})$")?.captures(element);
    let parts =
        parts.with_context(|| format!("its elements, of type {element}, are no numbers"))?;
    let size: usize = parts[3].parse()?;
    if &parts[1] == ">" {
        // A complex number is two floats.
        let number = if &parts[2] == "c" { size / 2 } else { size };
        data.chunks_mut(number.max(1)).for_each(<[u8]>::reverse);
    }
    Ok(size)
}

/// In Fortran's order the first index changes fastest.
fn in_c_order(data: &[u8], shape: &[usize], size: usize) -> Vec<u8> {
    let axes = Vec::from_iter(shape.iter().filter(|&&length| length > 1));
    let mut ordered = vec![0; data.len()];
    for (mut place, element) in data.chunks(size).enumerate() {
        let mut target = 0;
        for &length in &axes {
            target = target * length + place % length;
            place /= length;
        }
        ordered[target * size..][..size].copy_from_slice(element);
    }
    ordered
}
