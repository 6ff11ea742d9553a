//! The vertices and the indices of a script's draw, as a list of triangles.

use anyhow::{Context, Result, ensure};

use super::memory::Memory;
use crate::files::script::{Pipeline, Script, Topology, Work};
use crate::reflect::{Data, attribute_name};

const MAX_VERTICES: u32 = 1 << 20;
const UNSURE: &str =
    "a draw from vertices that the interpreter does not know exactly is not supported";

/// Adds the attributes to the data, and returns the indices.
pub(super) fn add(
    data: &mut Data,
    (script, memories): (&Script, &[Memory]),
    pipeline: &Pipeline,
    work: &Work,
) -> Result<Vec<u32>> {
    let (topology, is_indexed, first, count) = match *work {
        Work::Vertices {
            topology,
            is_indexed,
            first,
            count,
        } => (topology, is_indexed, first, count),
        Work::Rectangle(area, cells) => return Ok(add_rectangle(data, area, cells)),
        Work::Dispatch(_) => return Ok(Vec::new()),
    };
    let mut available = None::<usize>;
    for (&location, attribute) in &pipeline.attributes {
        let (memory, size) = (&memories[attribute.buffer], attribute.ty.bytes());
        ensure!(memory.is_exact(0..memory.bytes.len()), UNSURE);
        let rest = memory.bytes.get(attribute.offset..).unwrap_or_default();
        let vertices = rest.windows(size).step_by(attribute.stride);
        let bytes = Vec::from_iter(vertices.take(MAX_VERTICES as usize).flatten().copied());
        available = Some(available.unwrap_or(usize::MAX).min(bytes.len() / size));
        data.bind(attribute_name(location), bytes).format = Some(attribute.ty.format.clone());
    }
    let mut listed = None;
    if is_indexed {
        let buffer = pipeline.indices.context("the pipeline has no indices")?;
        let (memory, ty) = (&memories[buffer], script.buffers[buffer].ty.scalar);
        ensure!(memory.is_exact(0..memory.bytes.len()), UNSURE);
        let indices = memory.bytes.chunks(ty.bytes());
        listed = Some(Vec::from_iter(indices.map(|it| ty.read_bits(it) as u32)));
    }
    let total = listed.as_ref().map(Vec::len).or(available).unwrap_or(0);
    let count = count.unwrap_or((total as u32).saturating_sub(first));
    ensure!(
        count <= MAX_VERTICES,
        "more than the limit of {MAX_VERTICES} vertices"
    );
    let mut vertices = Vec::from_iter(first..first.saturating_add(count));
    if let Some(listed) = listed {
        let own = listed.get(first as usize..first as usize + vertices.len());
        vertices = own.context("the draw has too few indices")?.to_vec();
    }
    let last = vertices.iter().max().map_or(0, |&last| last as usize);
    ensure!(
        available.is_none_or(|available| last < available),
        "vertex {last} is past the end of the vertex data"
    );
    Ok(as_list(&vertices, topology))
}

/// Each triangle starts with its provoking vertex, and keeps its winding.
fn as_list(vertices: &[u32], topology: Topology) -> Vec<u32> {
    let triangles = match topology {
        Topology::List => vertices.len() / 3,
        _ => vertices.len().saturating_sub(2),
    };
    let corners = (0..triangles).flat_map(|at| match topology {
        Topology::List => [3 * at, 3 * at + 1, 3 * at + 2],
        Topology::Strip => [at, at + 1 + at % 2, at + 2 - at % 2],
        Topology::Fan => [at + 1, at + 2, 0],
    });
    corners.map(|at| vertices[at]).collect()
}

/// The corners come in Amber's order, which shows in the vertices' indices and in flat inputs.
fn add_rectangle(data: &mut Data, area: [f32; 4], cells: Option<[u32; 2]>) -> Vec<u32> {
    let [x, y, width, height] = area;
    let [columns, rows] = cells.unwrap_or([1, 1]);
    let (corners, topology): (&[_], _) = match cells {
        None => (&[(0, 1), (0, 0), (1, 1), (1, 0)], Topology::Strip),
        Some(_) => (
            &[(1, 1), (0, 1), (0, 0), (1, 1), (0, 0), (1, 0)],
            Topology::List,
        ),
    };
    let mut bytes = Vec::new();
    for cell in 0..columns * rows {
        for (right, down) in corners {
            let (column, row) = (cell % columns + right, cell / columns + down);
            bytes.extend((x + width / columns as f32 * column as f32).to_le_bytes());
            bytes.extend((y + height / rows as f32 * row as f32).to_le_bytes());
        }
    }
    data.bind(attribute_name(0), bytes).format = Some("R32G32_SFLOAT".into());
    let vertices = Vec::from_iter(0..columns * rows * corners.len() as u32);
    as_list(&vertices, topology)
}
