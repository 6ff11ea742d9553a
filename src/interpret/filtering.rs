//! What a sampler does to texels: wrapping, comparing, and mixing them.
//!
//! Between the centres of texels, a linear filter is linear along each axis. So over a box of
//! coordinates it is least and greatest at a corner of the box, or where a centre's row or column
//! crosses it. Trying those points gives a range that holds every result.

use crate::reflect::{AddressMode, Border, Texel};
use crate::semantics::{Doubt, Interval};

/// The texel that a coordinate comes to, or `None` for the border.
pub fn wrap(at: i64, size: i64, mode: AddressMode) -> Option<i64> {
    let mirrored = |at: i64| if at < 0 { -1 - at } else { at };
    match mode {
        AddressMode::Repeat => Some(at.rem_euclid(size)),
        AddressMode::MirroredRepeat => Some(size - 1 - mirrored(at.rem_euclid(2 * size) - size)),
        AddressMode::ClampToEdge => Some(at.clamp(0, size - 1)),
        AddressMode::ClampToBorder => (0..size).contains(&at).then_some(at),
        AddressMode::MirrorClampToEdge => Some(mirrored(at).min(size - 1)),
    }
}

pub fn border_colour(border: Border) -> [f64; 4] {
    match border {
        Border::TransparentBlack => [0.0; 4],
        Border::OpaqueBlack => [0.0, 0.0, 0.0, 1.0],
        Border::OpaqueWhite => [1.0; 4],
    }
}

/// The bits of a `VkCompareOp` say whether less, equal and greater pass.
pub fn passes(comparison: u32, reference: Interval, depth: Interval) -> Result<bool, Doubt> {
    let possible = [
        reference.low < depth.high,
        reference.overlaps(depth),
        reference.high > depth.low,
    ];
    let may = |outcome: u32| (0..3).any(|bit| possible[bit] && comparison >> bit & 1 == outcome);
    match (may(1), may(0)) {
        (true, true) => Err(Doubt::Unspecified),
        (passes, _) => Ok(passes),
    }
}

/// All that a linear filter can give for one component, before its own error. `place` has a range for
/// each axis, on which the centre of a texel is at its coordinate.
pub fn mix(texels: &[([i64; 4], Interval)], place: &[Interval]) -> Interval {
    let mut points = vec![Vec::new()];
    for range in place {
        let centres = (range.low.ceil() as i64..=range.high.floor() as i64).map(|at| at as f64);
        let stops = Vec::from_iter(centres.chain([range.low, range.high]));
        let longer = |point: &Vec<f64>| {
            Vec::from_iter(stops.iter().map(|&stop| [&point[..], &[stop]].concat()))
        };
        points = points.iter().flat_map(longer).collect();
    }
    let at_point = |point: &Vec<f64>| {
        let (mut low, mut high) = (0.0, 0.0);
        for (at, value) in texels {
            let nearness = |(x, &at): (&f64, &i64)| (1.0 - (x - at as f64).abs()).max(0.0);
            let weight: f64 = point.iter().zip(at).map(nearness).product();
            low += weight * value.low;
            high += weight * value.high;
        }
        Interval::new(low, high)
    };
    points
        .iter()
        .map(at_point)
        .reduce(Interval::hull)
        .unwrap_or(Interval::ZERO)
}

/// How far a filter may be off for texels up to this size. Vulkan states no bound, and devices filter
/// with about the precision of the format.
pub fn filter_error(texel: Texel, magnitude: f64) -> f64 {
    match texel.scalar.bits {
        _ if magnitude == 0.0 => 0.0,
        _ if texel.packing.is_some() => magnitude / 16.0 + 1.0 / 256.0,
        _ if texel.is_normalized => (2.0 / texel.scalar.full_scale()).max(1.0 / 4096.0),
        16 => magnitude / 256.0,
        _ => magnitude / 65536.0,
    }
}
