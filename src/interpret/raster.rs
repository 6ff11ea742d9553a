//! Which pixels a triangle covers, and what is interpolated there.
//!
//! Each vertex is a point (x, y, w), with x and y scaled to pixels. A pixel (X, Y) has one *share* of
//! each vertex, such that the vertices times their shares add up to (X, Y, 1). It is covered if no share
//! is negative. That holds for vertices behind the eye too, so nothing is clipped.
//!
//! A device snaps vertices to a grid, and their positions may be ranges. Either moves the picture by
//! a little, so a pixel's centre stands for a small square, and a result must hold for all of that.

use std::array::from_fn;
use std::ops::Range;

use crate::semantics::{Doubt, Interval};

/// The coarsest grid that Vulkan allows, in pixels.
const GRID: f64 = 1.0 / 16.0;
/// What a few operations on single floats may lose, relative to their operands.
const ROUNDING: f64 = 1.0 / 1_048_576.0;
/// How far an interpolated value may be off, relative to those of the vertices. Vulkan states no bound.
pub const PRECISION: f64 = 1.0 / 131_072.0;

/// x, y, z and w in clip space.
pub type Position = [Interval; 4];
type Point = [f64; 3];

#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    Outside,
    Inside,
    /// In doubt only for the edge that lies opposite this vertex.
    OnEdge(usize),
    InDoubt,
}

pub struct Triangle {
    positions: [Position; 3],
    points: [Point; 3],
    /// A vertex's share is the dot product of its plane with (X, Y, 1).
    planes: [Point; 3],
    /// How far each point may be off, in pixels times its w.
    radii: [f64; 3],
    /// How far snapping may move the picture.
    snap: f64,
    pub is_front_facing: bool,
    /// The columns and the rows that it may cover.
    pub bounds: [Range<u32>; 2],
}

fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Point, b: Point) -> Point {
    from_fn(|at| a[(at + 1) % 3] * b[(at + 2) % 3] - a[(at + 2) % 3] * b[(at + 1) % 3])
}

fn middle(range: Interval) -> f64 {
    (range.low + range.high) / 2.0
}

fn radius(range: Interval) -> f64 {
    (range.high - range.low) / 2.0
}

fn is_within_depth([_, _, z, w]: Position) -> bool {
    0.0 <= z.low && z.high <= w.low
}

impl Triangle {
    pub fn new(positions: [Position; 3], extent: [u32; 2]) -> Self {
        let [width, height] = extent.map(f64::from);
        let longest = width.max(height);
        let points = positions.map(|position| {
            let [x, y, _, w] = position.map(middle);
            [(x + w) * width / 2.0, (y + w) * height / 2.0, w]
        });
        let volume = dot(points[0], cross(points[1], points[2]));
        let plane =
            |at: usize| cross(points[(at + 1) % 3], points[(at + 2) % 3]).map(|x| x / volume);
        let mut triangle = Self {
            positions,
            points,
            planes: from_fn(plane),
            radii: positions.map(|[x, y, _, w]| {
                let lost = ROUNDING * x.magnitude().max(y.magnitude()).max(w.magnitude());
                (radius(x).max(radius(y)) + radius(w) + lost) * longest / 2.0
            }),
            snap: GRID,
            is_front_facing: volume < 0.0,
            bounds: extent.map(|size| 0..size),
        };
        if positions.iter().all(|position| position[3].high < 0.0) {
            triangle.bounds = [0..0, 0..0];
        }
        if let Some(reach) = triangle.steady_reach() {
            let corners = points.map(|[x, y, w]| [x / w, y / w]);
            triangle.bounds = from_fn(|axis| {
                let along = corners.map(|corner| Interval::point(corner[axis]));
                let along = along[0].hull(along[1]).hull(along[2]).widen(reach);
                let along = along.clamp(0.0, extent[axis].into());
                along.low.floor() as u32..along.high.ceil() as u32
            });
            // What is on the grid already, or next to it, hardly moves.
            let distances = corners
                .as_flattened()
                .iter()
                .map(|x| (x - (x / GRID).round() * GRID).abs());
            let distance = distances.fold(0.0, f64::max) + reach - GRID;
            if distance < GRID / 8.0 && triangle.gets_no_new_vertices(extent) {
                triangle.snap = distance;
            }
        }
        triangle
    }

    /// One that may be anywhere.
    pub fn unknown(extent: [u32; 2]) -> Self {
        let mut triangle = Self::new([[Interval::ZERO; 4]; 3], extent);
        triangle.planes = [[f64::NAN; 3]; 3];
        triangle
    }

    fn is_before_eye(&self) -> bool {
        self.positions.iter().all(|position| position[3].low > 0.0)
    }

    /// How far any point of it may move, if it is all before the eye.
    fn steady_reach(&self) -> Option<f64> {
        let moves = (0..3).map(|at| self.radii[at] / self.positions[at][3].low);
        self.is_before_eye()
            .then(|| self.snap + moves.fold(0.0, f64::max))
    }

    /// Whether clipping leaves it as it is, or leaves just the corners of the image.
    fn gets_no_new_vertices(&self, extent: [u32; 2]) -> bool {
        let [width, height] = extent.map(f64::from);
        let has_corner = |corner| self.shares(corner).iter().all(|&share| share >= -ROUNDING);
        let corners = [[0.0, 0.0], [width, 0.0], [0.0, height], [width, height]];
        self.is_in_view()
            || self.positions.into_iter().all(is_within_depth)
                && corners.into_iter().all(has_corner)
    }

    pub fn is_in_view(&self) -> bool {
        let is_in_image = |&[x, y, _, w]: &Position| x.magnitude().max(y.magnitude()) <= w.low;
        self.positions.iter().all(is_in_image) && self.positions.into_iter().all(is_within_depth)
    }

    fn shares(&self, [x, y]: [f64; 2]) -> [f64; 3] {
        self.planes.map(|plane| dot(plane, [x, y, 1.0]))
    }

    /// The shares at the corners of the square that a pixel stands for, unless that is too large.
    pub fn square(&self, pixel: [u32; 2]) -> Result<Square, Doubt> {
        let [x, y] = pixel.map(|at| f64::from(at) + 0.5);
        let reach = self.steady_reach().unwrap_or_else(|| {
            let estimate = self.snap + 2.0 * dot(self.shares([x, y]).map(f64::abs), self.radii);
            if estimate < 0.5 { estimate } else { f64::NAN }
        });
        let corners = [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]];
        let shares = corners.map(|[dx, dy]| self.shares([x + dx * reach, y + dy * reach]));
        if shares.as_flattened().iter().all(|share| share.is_finite()) {
            Ok(Square(shares))
        } else {
            Err(Doubt::Unspecified)
        }
    }

    pub fn coverage(&self, pixel: [u32; 2]) -> Coverage {
        if !(0..2).all(|axis| self.bounds[axis].contains(&pixel[axis])) {
            return Coverage::Outside;
        }
        let Ok(square) = self.square(pixel) else {
            return Coverage::InDoubt;
        };
        let mut coverage = Coverage::Inside;
        for vertex in 0..3 {
            if square.0.iter().all(|shares| shares[vertex] < 0.0) {
                return Coverage::Outside;
            }
            if square.0.iter().any(|shares| shares[vertex] <= 0.0) {
                coverage = match coverage {
                    Coverage::Inside => Coverage::OnEdge(vertex),
                    _ => Coverage::InDoubt,
                };
            }
        }
        if self.positions.into_iter().all(is_within_depth) {
            return coverage;
        }
        match self.depth(&square) {
            depth if depth.high < 0.0 || depth.low > 1.0 => Coverage::Outside,
            depth if depth.low > 0.0 && depth.high < 1.0 => coverage,
            _ => Coverage::InDoubt,
        }
    }

    /// Whether the two lie on different sides of an edge that they share, which is opposite these
    /// vertices. Each pixel on that edge then belongs to just one of them.
    pub fn adjoins(&self, vertex: usize, other: &Self, other_vertex: usize) -> bool {
        self.is_before_eye()
            && other.is_before_eye()
            && dot(self.planes[vertex], other.points[other_vertex]) < 0.0
    }

    /// How far a value that is divided by w may be off, relative to its size.
    fn looseness(&self) -> f64 {
        let loose = self.positions.map(|[.., w]| 2.0 * radius(w) / w.abs().low);
        loose.into_iter().fold(PRECISION, f64::max)
    }

    pub fn depth(&self, square: &Square) -> Interval {
        let depths = self.positions.map(|position| position[2]);
        square.sum(|shares| shares, depths, self.looseness())
    }

    pub fn inverse_w(&self, square: &Square) -> Interval {
        square.sum(|shares| shares, [Interval::ONE; 3], self.looseness())
    }

    /// `precision` is relative to the values of the vertices.
    pub fn with_perspective(
        &self,
        square: &Square,
        values: [Interval; 3],
        precision: f64,
    ) -> Result<Interval, Doubt> {
        let inverse_w = self.inverse_w(square);
        if inverse_w.low <= 0.0 {
            return Err(Doubt::Unspecified);
        }
        // A device works with the values divided by w, of which the nearest vertex has the largest.
        let nearest = self.positions.map(|position| 1.0 / position[3].abs().low);
        let growth = (nearest.into_iter().fold(0.0, f64::max) / inverse_w.low).max(1.0);
        if !growth.is_finite() {
            return Err(Doubt::Unspecified);
        }
        let weights = |shares: [f64; 3]| shares.map(|share| share / shares.iter().sum::<f64>());
        let largest = values
            .map(Interval::magnitude)
            .into_iter()
            .fold(0.0, f64::max);
        Ok(square
            .sum(weights, values, precision)
            .widen(largest * precision * growth))
    }

    pub fn without_perspective(
        &self,
        square: &Square,
        values: [Interval; 3],
        precision: f64,
    ) -> Result<Interval, Doubt> {
        // Devices only approximate such a value at a vertex that clipping adds.
        let is_level = self
            .points
            .iter()
            .all(|point| point[2] == self.points[0][2]);
        if !self.is_before_eye() || !is_level && !self.is_in_view() {
            return Err(Doubt::Unspecified);
        }
        let weights = |shares: [f64; 3]| from_fn(|at| shares[at] * self.points[at][2]);
        let largest = values
            .map(Interval::magnitude)
            .into_iter()
            .fold(0.0, f64::max);
        Ok(square
            .sum(weights, values, self.looseness())
            .widen(largest * precision))
    }
}

/// The shares of the vertices, at each corner.
pub struct Square([[f64; 3]; 4]);

impl Square {
    /// All that a weighted sum may be. Each term may be off by `error` times its size.
    fn sum(
        &self,
        weights: impl Fn([f64; 3]) -> [f64; 3],
        values: [Interval; 3],
        error: f64,
    ) -> Interval {
        let [first, others @ ..] = self.0.map(|shares| {
            let (mut low, mut high) = (0.0, 0.0);
            for (weight, value) in weights(shares).into_iter().zip(values) {
                let term = value.map(|x| x * weight);
                let term = term.widen(error.min(f64::MAX) * term.magnitude());
                low += term.low;
                high += term.high;
            }
            Interval::new(low, high)
        });
        others.into_iter().fold(first, Interval::hull)
    }
}
