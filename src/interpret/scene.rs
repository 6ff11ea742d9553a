//! What a vertex shader hands to the fragment shader that runs after it.
//!
//! The vertex shader runs first, as if alone. The fragment shader then runs for each triangle in turn,
//! on each quad that it may touch. A pixel whose coverage is in doubt is a helper, and its colour
//! becomes unspecified. But a pixel on the edge between one triangle and the next is drawn just once,
//! whichever has it. It runs with the first, and its quad's inputs hold the values of both.

use spirv::Capability;

use super::buffer::Output;
use super::fault::Stop;
use super::raster::{Coverage, PRECISION, Triangle};
use super::run::Run;
use super::texels::narrow;
use crate::reflect::{
    Inputs, LOCATION_BYTES, POSITION, Resource, Shader, Slot, varying_name, vertex_targets,
};
use crate::semantics::{Doubt, Format, Interval, Number, Scalar, Value};

/// That of an input with 16 bits, or with `RelaxedPrecision`.
const HALF_PRECISION: f64 = 1.0 / 512.0;

/// Interprets a vertex shader alone.
type RunVertices<'a> = &'a dyn Fn(&Shader, &[Resource], &Inputs) -> Result<Run, Stop>;

pub struct Scene {
    vertices: Run,
    triangles: Vec<([u32; 3], Triangle)>,
    /// How many quads the image has in a row, and in all.
    columns: u64,
    quads: u64,
}

/// How a fragment shader's input is made from the values of three vertices.
#[derive(Clone, Copy)]
pub struct Interpolation {
    pub is_flat: bool,
    pub has_perspective: bool,
    pub is_relaxed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Drawn,
    Helper,
    InDoubt,
}

/// Four pixels of one triangle.
#[derive(Clone, Copy)]
pub struct Quad {
    triangle: usize,
    /// Whether one of them may be the next triangle's.
    pub is_shared: bool,
    pub roles: [Role; 4],
    /// Whether it is known which of them a device has as helpers.
    pub has_known_helpers: bool,
}

impl Scene {
    /// Runs the vertex stage of a fragment shader, if it has one.
    pub fn of(
        shader: &Shader,
        resources: &[Resource],
        inputs: &Inputs,
        run_vertex: RunVertices,
    ) -> Result<Option<Self>, Stop> {
        let Some(vertex) = &shader.vertex_stage else {
            return Ok(None);
        };
        let vertices = run_vertices(vertex, shader, resources, inputs, run_vertex)?;
        let extent = inputs.extent();
        let mut scene = Self {
            vertices,
            triangles: Vec::new(),
            columns: extent[0].div_ceil(2).into(),
            quads: shader.groups(inputs),
        };
        for &indices in shader.indices(inputs).as_chunks::<3>().0 {
            let mut triangle = match indices.map(|index| scene.position(index)) {
                [Ok(a), Ok(b), Ok(c)] => Triangle::new([a, b, c], extent),
                _ => Triangle::unknown(extent),
            };
            if (0..3).any(|at| scene.is_same_place(indices[at], indices[(at + 1) % 3])) {
                triangle.bounds = [0..0, 0..0];
            }
            scene.triangles.push((indices, triangle));
        }
        Ok(Some(scene))
    }

    /// Takes what has become of the vertex stage into the run of the fragment shader.
    pub fn conclude(self, run: &mut Run) {
        run.is_complete &= self.vertices.is_complete;
        run.most_steps = run.most_steps.max(self.vertices.most_steps);
        run.undefined = self.vertices.undefined.or(run.undefined.take());
    }

    fn output(&self, name: &str) -> Option<&Output> {
        self.vertices
            .outputs
            .iter()
            .find(|output| output.name == name)
    }

    /// An undefined value has been reported with the vertex stage.
    fn number(output: Option<&Output>, vertex: u32, component: u32, ty: Scalar) -> Number {
        let offset = vertex as usize * LOCATION_BYTES + 4 * component as usize;
        match output.and_then(|output| output.written.get(&offset)) {
            Some(number)
                if number.ty.is_float() == ty.is_float() && !number.value.is_undefined() =>
            {
                Number::new(number.reinterpret(ty), ty)
            }
            _ => Number::new(Value::UNSPECIFIED, ty),
        }
    }

    fn position(&self, vertex: u32) -> Result<[Interval; 4], Doubt> {
        let output = self.output(POSITION);
        let part = |component| Self::number(output, vertex, component, Scalar::F32).range();
        Ok([part(0)?, part(1)?, part(2)?, part(3)?])
    }

    fn is_same_place(&self, one: u32, other: u32) -> bool {
        let is_exact = |position: [Interval; 4]| position.iter().all(|part| part.is_point());
        one == other
            || self
                .position(one)
                .is_ok_and(|own| is_exact(own) && self.position(other) == Ok(own))
    }

    /// The numbers of the quads that may have a fragment, in the order of drawing. Each triangle has
    /// numbers of its own, which leave the quad's place in the image as their remainder.
    pub fn quad_numbers(&self) -> impl Iterator<Item = u64> {
        (0..)
            .zip(&self.triangles)
            .flat_map(move |(index, (_, triangle))| {
                let [columns, rows] = (triangle.bounds.clone())
                    .map(|pixels| u64::from(pixels.start / 2)..pixels.end.div_ceil(2).into());
                rows.flat_map(move |row| {
                    columns
                        .clone()
                        .map(move |column| index * self.quads + row * self.columns + column)
                })
            })
    }

    pub fn quad(&self, number: u64, pixels: [[u32; 2]; 4]) -> Quad {
        let triangle = (number / self.quads) as usize;
        let mut quad = Quad {
            triangle,
            is_shared: false,
            roles: [Role::Helper; 4],
            // Clipping may cut it into several.
            has_known_helpers: self.triangles[triangle].1.is_in_view(),
        };
        for (role, pixel) in quad.roles.iter_mut().zip(pixels) {
            let coverage = self.triangles[triangle].1.coverage(pixel);
            *role = match coverage {
                Coverage::Inside => Role::Drawn,
                Coverage::Outside => Role::Helper,
                _ if self.is_on_seam(triangle, pixel) => {
                    quad.is_shared = true;
                    Role::Drawn
                }
                _ if triangle > 0 && self.is_on_seam(triangle - 1, pixel) => Role::Helper,
                _ => Role::InDoubt,
            };
            quad.has_known_helpers &= matches!(coverage, Coverage::Inside | Coverage::Outside);
        }
        quad
    }

    /// Whether a pixel belongs either to this triangle or to the next.
    fn is_on_seam(&self, first: usize, pixel: [u32; 2]) -> bool {
        let Some([(indices, one), (other_indices, other)]) = self.triangles.get(first..first + 2)
        else {
            return false;
        };
        let (Coverage::OnEdge(at), Coverage::OnEdge(other_at)) =
            (one.coverage(pixel), other.coverage(pixel))
        else {
            return false;
        };
        let [a, b] = [1, 2].map(|step| indices[(at + step) % 3]);
        let [c, d] = [1, 2].map(|step| other_indices[(other_at + step) % 3]);
        let is_same = |one, other| self.is_same_place(one, other);
        (is_same(a, c) && is_same(b, d) || is_same(a, d) && is_same(b, c))
            && one.adjoins(at, other, other_at)
    }

    /// What covers a value of each triangle to which the quad may belong.
    fn of_either(&self, quad: Quad, ty: Scalar, value: impl Fn(usize) -> Value) -> Value {
        let own = value(quad.triangle);
        if quad.is_shared {
            Number::new(own, ty).either(value(quad.triangle + 1))
        } else {
            own
        }
    }

    /// One component of an input.
    pub fn input(
        &self,
        quad: Quad,
        pixel: [u32; 2],
        slot: &Slot,
        component: u32,
        how: Interpolation,
    ) -> Value {
        let (output, ty) = (self.output(&varying_name(slot.location)), slot.scalar);
        if ty.bits > 32 {
            return Value::UNSPECIFIED;
        }
        self.of_either(quad, ty, |index| {
            let (indices, triangle) = &self.triangles[index];
            let component = slot.component.saturating_add(component);
            let numbers =
                indices.map(|vertex| Self::number(output, vertex, component, ty.as_word()));
            if how.is_flat || !ty.is_float() {
                return narrow(numbers[0], ty, false);
            }
            let interpolate = || {
                let [a, b, c] = numbers.map(|number| Format::SINGLE.operand(number));
                let (values, square) = ([a?, b?, c?], triangle.square(pixel)?);
                let precision = if ty.bits == 16 || how.is_relaxed {
                    HALF_PRECISION
                } else {
                    PRECISION
                };
                Format::of(ty).round(if how.has_perspective {
                    triangle.with_perspective(&square, values, precision)?
                } else {
                    triangle.without_perspective(&square, values, precision)?
                })
            };
            Value::float(interpolate(), ty)
        })
    }

    /// The z and the w of `FragCoord`.
    pub fn depth_and_inverse_w(&self, quad: Quad, pixel: [u32; 2]) -> [Value; 2] {
        [Triangle::depth, Triangle::inverse_w].map(|part| {
            self.of_either(quad, Scalar::F32, |index| {
                let triangle = &self.triangles[index].1;
                let range = triangle.square(pixel).map(|square| part(triangle, &square));
                Value::float(
                    range.and_then(|range| Format::SINGLE.round(range.widen(PRECISION))),
                    Scalar::F32,
                )
            })
        })
    }

    pub fn is_front_facing(&self, quad: Quad) -> Value {
        self.of_either(quad, Scalar::BOOL, |index| {
            self.triangles[index].1.is_front_facing.into()
        })
    }

    pub fn primitive(&self, quad: Quad) -> Value {
        self.of_either(quad, Scalar::U32, |index| Value::Exact(index as u64))
    }
}

/// Only the position and what the fragment shader takes are outputs.
fn run_vertices(
    vertex: &Shader,
    fragment: &Shader,
    resources: &[Resource],
    inputs: &Inputs,
    run_vertex: RunVertices,
) -> Result<Run, Stop> {
    use Capability::*;
    let steering = [
        ClipDistance,
        CullDistance,
        ShaderLayer,
        ShaderViewportIndex,
        ShaderViewportIndexLayerEXT,
    ];
    if let Some(capability) = steering
        .into_iter()
        .find(|&it| vertex.source.facts.has_capability(it))
    {
        return Err(Stop::NotSupported(format!(
            "drawing with the capability {capability:?}"
        )));
    }
    let mut inputs = inputs.clone();
    // Seeded vertices make one triangle.
    inputs.size = 3;
    let wanted = fragment.taken_from_vertices()?;
    let mut own = Vec::from_iter(resources.iter().filter(|it| !it.is_target()).cloned());
    let outputs_before = own.iter().filter(|it| it.is_output).count();
    own.extend(
        vertex_targets(vertex, &inputs)?
            .into_iter()
            .filter(|it| wanted.contains(&it.name)),
    );
    let mut run = run_vertex(vertex, &own, &inputs)?;
    // A device may run a vertex any number of times, and between the fragments of other triangles.
    for memory in run.outputs.drain(..outputs_before) {
        let mut numbers = memory.written.values();
        if memory.is_unspecified || numbers.any(|it| !matches!(it.value, Value::Pointer(_))) {
            return Err(Stop::NotSupported(format!(
                "a vertex shader that writes to {} in a draw",
                memory.name
            )));
        }
    }
    Ok(run)
}
