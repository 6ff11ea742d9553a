//! Amber's commands: `RUN`, `CLEAR`, `COPY`, `EXPECT` and `REPEAT`.

use anyhow::{Result, bail, ensure};

use super::reader::Reader;
use super::types::Literal;
use super::value::{Action, Comparison, Expectation, Measure, Pipeline, Tolerance, Topology, Work};
use super::words::{Words, shortened};

const MAX_COMMANDS: usize = 100_000;
const MAX_CELLS: u64 = 1 << 16;
/// Half a step of a channel with 8 bits, and a little more.
const PIXEL_TOLERANCE: Tolerance = Tolerance::Absolute(0.002);

const COMPARISONS: [(&str, Comparison); 6] = [
    ("EQ", Comparison::Equal),
    ("NE", Comparison::NotEqual),
    ("LT", Comparison::Less),
    ("LE", Comparison::AtMost),
    ("GT", Comparison::Greater),
    ("GE", Comparison::AtLeast),
];

pub(super) fn repeat(reader: &mut Reader) -> Result<()> {
    let (line, count) = (reader.words.line, reader.words.integer::<usize>()?);
    let start = reader.script.commands.len();
    while let Some(keyword) = reader.words.inner_statement()? {
        command(reader, keyword)?;
    }
    let commands = &mut reader.script.commands;
    let once = commands.split_off(start);
    let total = count.saturating_mul(once.len());
    if total.saturating_add(start) > MAX_COMMANDS {
        reader.words.line = line;
        bail!("this makes more than the limit of {MAX_COMMANDS} commands");
    }
    commands.extend(once.into_iter().cycle().take(total));
    Ok(())
}

pub(super) fn command(reader: &mut Reader, keyword: &str) -> Result<()> {
    let words = &mut reader.words;
    let line = words.line;
    let action = match keyword {
        "RUN" => {
            words.accept("TIMED_EXECUTION");
            let pipeline = reader.pipelines.next(words)?;
            let work = work(words, &pipeline)?;
            pipeline.check_for(&work)?;
            Action::Run(pipeline, work)
        }
        "CLEAR_COLOR" => {
            let name = words.word("the pipeline's name")?;
            reader.pipelines.get(name)?;
            let color = words.floats()?.map(|channel| channel / 255.0);
            reader.clear_colors.insert(name, color);
            return Ok(());
        }
        "CLEAR" => {
            let name = words.word("the pipeline's name")?;
            let color = reader.clear_colors.get(name).copied().unwrap_or_default();
            let mut texels = Vec::new();
            for buffer in reader.pipelines.get(name)?.attachments() {
                texels.push((buffer, reader.script.buffers[buffer].ty.cleared(color)?));
            }
            Action::Clear(texels)
        }
        "COPY" => copy(reader)?,
        "EXPECT" => Action::Expect(expectation(reader)?),
        _ => bail!("{} is not supported", shortened(keyword)),
    };
    reader.script.add(line, action);
    Ok(())
}

fn work(words: &mut Words, pipeline: &Pipeline) -> Result<Work> {
    if words.has_number() {
        return Ok(Work::Dispatch(words.integers()?));
    }
    if words.accept("DRAW_ARRAY") {
        words.expect("AS")?;
        let work = Work::Vertices {
            topology: Topology::named(words.word("the topology")?)?,
            is_indexed: words.accept("INDEXED"),
            first: words.option("START_IDX")?.unwrap_or(0),
            count: words.option("COUNT")?,
        };
        let first: u32 = words.option("START_INSTANCE")?.unwrap_or(0);
        let count: u32 = words.option("INSTANCE_COUNT")?.unwrap_or(1);
        ensure!((first, count) == (0, 1), "instances are not supported");
        return Ok(work);
    }
    let is_grid = words.choice(&[("DRAW_RECT", false), ("DRAW_GRID", true)])?;
    words.expect("POS")?;
    let [x, y] = words.floats()?;
    words.expect("SIZE")?;
    let [width, height] = words.floats()?;
    let mut cells = None;
    if is_grid {
        words.expect("CELLS")?;
        let [columns, rows] = *cells.insert(words.integers()?);
        ensure!(
            (1..=MAX_CELLS).contains(&(u64::from(columns) * u64::from(rows))),
            "a grid must have from 1 to {MAX_CELLS} cells"
        );
    }
    Ok(Work::in_pixels([x, y, width, height], pipeline.size, cells))
}

/// The next word, as a buffer whose contents a command needs.
fn host_buffer(reader: &mut Reader) -> Result<usize> {
    let buffer = reader.buffer()?;
    reader.script.buffers[buffer].ensure_one_sample("copying or checking")?;
    Ok(buffer)
}

/// The copy takes the size of the original.
fn copy(reader: &mut Reader) -> Result<Action> {
    let from = host_buffer(reader)?;
    reader.words.expect("TO")?;
    let to = host_buffer(reader)?;
    let script = &mut reader.script;
    let (length, image) = (script.buffers[from].bytes.len(), script.buffers[from].image);
    if script.buffers[to].bytes.len() != length {
        script.room_for(&[length])?;
        script.buffers[to].bytes.edit().resize(length, 0);
        script.buffers[to].image = image;
    }
    Ok(Action::Copy { from, to })
}

fn expectation(reader: &mut Reader) -> Result<Expectation> {
    let buffer = host_buffer(reader)?;
    let words = &mut reader.words;
    if !words.accept("IDX") {
        return likeness(reader, buffer);
    }
    let offset: u32 = words.integer()?;
    if words.has_number() {
        return pixels(words, buffer, offset);
    }
    let comparison = if words.accept("TOLERANCE") {
        let [first, ..] = words.tolerances()?;
        words.expect("EQ")?;
        Comparison::Near([first; 4])
    } else {
        words.choice(&COMPARISONS)?
    };
    let ty = reader.script.buffers[buffer].ty.clone();
    let mut values = vec![Literal::parse(words.word("a value")?, ty.scalar)?];
    while let Some(word) = words.take() {
        values.push(Literal::parse(word, ty.scalar)?);
    }
    Ok(Expectation::Numbers {
        buffer,
        offset: offset as usize,
        ty,
        comparison,
        values,
    })
}

fn pixels(words: &mut Words, buffer: usize, x: u32) -> Result<Expectation> {
    let y = words.integer()?;
    words.expect("SIZE")?;
    let [width, height] = words.integers()?;
    let mut color = Vec::new();
    for _ in 0..words.choice(&[("EQ_RGB", 3), ("EQ_RGBA", 4)])? {
        color.push(f64::from(f32::from(words.integer::<u8>()?) / 255.0));
    }
    let mut tolerances = [PIXEL_TOLERANCE; 4];
    if words.accept("TOLERANCE") {
        tolerances = words.tolerances()?;
    }
    Ok(Expectation::Pixels {
        buffer,
        area: [x, y, width, height],
        color,
        tolerances,
    })
}

fn likeness(reader: &mut Reader, one: usize) -> Result<Expectation> {
    type Make = Option<fn(f64) -> Measure>;
    let make = reader.words.choice::<Make>(&[
        ("EQ_BUFFER", None),
        ("RMSE_BUFFER", Some(Measure::RootMeanSquare)),
        ("EQ_HISTOGRAM_EMD_BUFFER", Some(Measure::Histograms)),
    ])?;
    let other = host_buffer(reader)?;
    let mut measure = Measure::Bytes;
    if let Some(make) = make {
        reader.words.expect("TOLERANCE")?;
        measure = make(reader.words.float()?);
    }
    Ok(Expectation::Alike([one, other], measure))
}
