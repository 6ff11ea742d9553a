//! A script's `BUFFER` and `IMAGE`: which there are, their names and types, and their contents.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail};
use spirv::Dim;

use crate::files::script::{BITS, DataType};
use crate::interpret::Run;
use crate::reflect::{Bytes, Data, ImageSize, Resource, Shape, Usage};
use crate::semantics::{Kind, Scalar, mask};

pub(super) type Keep<'a> = &'a dyn Fn(&[u8]) -> Result<String>;

/// A buffer with more bytes goes to a file, if there may be files.
const LARGE: usize = 4096;
const NUMBERS_IN_LINE: usize = 8;

pub(super) struct Buffers<'a> {
    pub all: Vec<Buffer>,
    /// By the name of the resource: its buffer, and its part of that.
    places: BTreeMap<&'a str, (usize, Range<usize>)>,
    /// The buffer of each store that has one.
    pub of_store: BTreeMap<usize, usize>,
    pub resources: &'a [Resource],
}

pub(super) struct Buffer {
    pub name: String,
    pub bytes: Bytes,
    pub scalar: Scalar,
    /// That of its texels or its vertices.
    pub format: Option<String>,
    /// How many numbers an element has.
    pub channels: usize,
    image: Option<(ImageSize, Dim)>,
}

impl<'a> Buffers<'a> {
    /// Only what the shader uses is kept.
    pub fn new(data: &Data, resources: &'a [Resource], expected: Option<&Run>) -> Result<Self> {
        let mut buffers = Self {
            all: Vec::new(),
            places: BTreeMap::new(),
            of_store: BTreeMap::new(),
            resources,
        };
        for resource in resources.iter().filter(|resource| !resource.is_unbound) {
            match resource.shape {
                Shape::Image(_, Usage::Input) => bail!("a script cannot have an input attachment"),
                shape if shape.is_multisampled() => {
                    bail!("spvmin writes no script that has a multisampled image")
                }
                // Nothing else hangs on the depth, since it is not tested.
                Shape::Image(_, Usage::Depth) => {}
                _ => buffers.add(data, resource)?,
            }
        }
        for index in 0..buffers.all.len() {
            if buffers.all[index].format.is_none() {
                buffers.all[index].scalar = buffers.best_type(index, expected);
            }
        }
        Ok(buffers)
    }

    fn add(&mut self, data: &Data, resource: &'a Resource) -> Result<()> {
        let view = data.views.get(&resource.name);
        let (store, place) = match (view, resource.home) {
            (Some(view), _) => (view.store, view.range()),
            (None, Some(home)) => (home.store, 0..resource.bytes.len()),
            (None, None) => return Ok(()),
        };
        let index = *self.of_store.entry(store).or_insert(self.all.len());
        if index == self.all.len() {
            let mut name = resource.name.replace(['.', '@'], "_");
            if name.starts_with(|first: char| first.is_ascii_digit()) {
                let is_image = data.stores[store].image.is_some();
                name.insert_str(0, if is_image { "image_" } else { "buffer_" });
            }
            self.all.push(Buffer {
                name,
                bytes: data.stores[store].bytes.clone(),
                scalar: Scalar::U32,
                format: None,
                channels: 1,
                image: data.stores[store]
                    .image
                    .map(|size| (size, dimensions(resource))),
            });
        }
        let stated = view.and_then(|view| view.format.clone());
        let format = stated.or(resource.shape.texel().map(|texel| texel.name()));
        let buffer = &mut self.all[index];
        if let (Some(format), None) = (format, &buffer.format) {
            let ty = DataType::of_format(&format)?;
            if buffer.bytes.len().is_multiple_of(ty.bytes()) {
                (buffer.scalar, buffer.format) = (ty.scalar, Some(format));
                buffer.channels = ty.rows;
            }
        }
        self.places.insert(&resource.name, (index, place));
        Ok(())
    }

    pub fn place(&self, name: &str) -> Option<(usize, Range<usize>)> {
        self.places.get(name).cloned()
    }

    /// The one type that the shader gives a buffer's numbers, or else unsigned integers that are no
    /// wider than any number that is written.
    fn best_type(&self, index: usize, expected: Option<&Run>) -> Scalar {
        let is_own = |name: &str| self.place(name).is_some_and(|it| it.0 == index);
        let outputs = expected.iter().flat_map(|run| &run.outputs);
        let mut written = Vec::new();
        for output in outputs.filter(|output| is_own(&output.name)) {
            for number in output.written.values().filter(|it| it.value.is_known()) {
                if !written.contains(&number.ty) {
                    written.push(number.ty);
                }
            }
        }
        let own = Vec::from_iter(self.resources.iter().filter(|it| is_own(&it.name)));
        let bytes = &self.all[index].bytes;
        let kinds = [Kind::Float, Kind::Signed, Kind::Unsigned];
        for ty in [32, 64, 16, 8]
            .into_iter()
            .flat_map(|bits| kinds.map(|kind| Scalar { kind, bits }))
        {
            let is_only = |resource: &&Resource| {
                let is_aligned = self.places[&*resource.name]
                    .1
                    .start
                    .is_multiple_of(ty.bytes());
                is_aligned
                    && resource.layout.has(&|it| it == ty)
                    && !resource.layout.has(&|it| it != ty)
            };
            let is_uniform = own.iter().all(is_only) && written.iter().all(|it| it.bits >= ty.bits);
            if is_uniform && bytes.len().is_multiple_of(ty.bytes()) && can_state_all(bytes, ty) {
                return ty;
            }
        }
        let narrowest = written.iter().map(|ty| ty.bits).fold(32, u32::min);
        let bits = narrowest.min(8 << bytes.len().trailing_zeros().min(2));
        Scalar {
            bits,
            ..Scalar::U32
        }
    }

    pub fn text(&self, keep: Option<Keep>) -> Result<String> {
        self.all.iter().map(|buffer| buffer.text(keep)).collect()
    }
}

impl Buffer {
    fn text(&self, keep: Option<Keep>) -> Result<String> {
        let ty = match &self.format {
            Some(format) => DataType::of_format(format)?,
            None => DataType::of_scalar(self.scalar),
        };
        let (name, count) = (&self.name, self.bytes.len() / ty.bytes());
        let (mut text, size) = match self.image {
            Some((size, dim)) => (
                format!("IMAGE {name} FORMAT {}{}", ty.format, shape(size, dim)),
                String::new(),
            ),
            None => {
                let stated = self.format.clone().unwrap_or(amber_type(self.scalar));
                (
                    format!("BUFFER {name} DATA_TYPE {stated}"),
                    format!(" SIZE {count}"),
                )
            }
        };
        let numbers = || {
            self.bytes
                .chunks(self.scalar.bytes())
                .map(|it| self.scalar.read_bits(it))
        };
        let first = numbers().next().unwrap_or(0);
        // Amber would fill only the first level of an image, where it must refuse to.
        let is_flat = self.image.is_none_or(|(size, _)| size.levels == 1);
        if is_flat && can_state(first, self.scalar) && numbers().all(|bits| bits == first) {
            return Ok(format!(
                "{text}{size} FILL {}\n",
                literal(first, self.scalar)
            ));
        }
        if let (None, Some(step)) = (&self.format, self.step()) {
            let first = literal(first, self.scalar);
            return Ok(format!("{text}{size} SERIES_FROM {first} INC_BY {step}\n"));
        }
        if let Some(keep) = keep.filter(|_| self.bytes.len() > LARGE) {
            return Ok(format!("{text}{size} FILE BINARY {}\n", keep(&self.bytes)?));
        }
        text += " DATA";
        for (index, bits) in numbers().enumerate() {
            text += if index % NUMBERS_IN_LINE == 0 {
                "\n  "
            } else {
                " "
            };
            text += &match can_state(bits, self.scalar) {
                true => literal(bits, self.scalar),
                false => format!("{BITS}{bits:#x}"),
            };
        }
        Ok(text + "\nEND\n")
    }

    /// What each of many integers adds to the one before, if that is always the same.
    fn step(&self) -> Option<String> {
        let ty = self.scalar;
        let numbers = || self.bytes.chunks(ty.bytes()).map(|it| ty.read_bits(it));
        let mut steps = numbers()
            .zip(numbers().skip(1))
            .map(|(a, b)| b.wrapping_sub(a) & mask(ty.bits));
        let step = steps.next().filter(|_| numbers().len() > NUMBERS_IN_LINE)?;
        (!ty.is_float() && steps.all(|other| other == step)).then(|| ty.show(step))
    }
}

/// `Dim::DimCube` stands for all that have layers.
fn dimensions(resource: &Resource) -> Dim {
    match resource.shape {
        Shape::Image(image, _) if image.is_arrayed => Dim::DimCube,
        Shape::Image(image, _) => image.dim,
        _ => Dim::Dim2D,
    }
}

fn shape(size: ImageSize, dim: Dim) -> String {
    let [width, height, depth] = size.extent;
    let mut text = match dim {
        Dim::Dim1D => format!(" DIM_1D WIDTH {width}"),
        Dim::Dim3D => format!(" DIM_3D WIDTH {width} HEIGHT {height} DEPTH {depth}"),
        _ => format!(" DIM_2D WIDTH {width} HEIGHT {height}"),
    };
    if dim == Dim::DimCube {
        text += &format!(" LAYERS {}", size.layers);
    }
    if size.levels > 1 {
        text += &format!(" MIP_LEVELS {}", size.levels);
    }
    text
}

pub(super) fn amber_type(ty: Scalar) -> String {
    match (ty.kind, ty.bits) {
        (Kind::Float, 64) => "double".into(),
        (Kind::Float, 32) => "float".into(),
        (Kind::Float, bits) => format!("float{bits}"),
        (Kind::Signed, bits) => format!("int{bits}"),
        (Kind::Unsigned, bits) => format!("uint{bits}"),
    }
}

/// Whether Amber gets exactly these bits from a number. It has no infinity, one NaN, and no
/// denormal halves.
pub(super) fn can_state(bits: u64, ty: Scalar) -> bool {
    let is_denormal_half = ty.bits == 16 && bits & 0x7c00 == 0 && bits & 0x3ff != 0;
    !ty.is_float() || ty.decode(bits).is_finite() && !is_denormal_half
}

fn can_state_all(bytes: &[u8], ty: Scalar) -> bool {
    !ty.is_float() || (bytes.chunks(ty.bytes())).all(|it| can_state(ty.read_bits(it), ty))
}

pub(super) fn literal(bits: u64, ty: Scalar) -> String {
    let text = ty.show(bits);
    // Amber reads a float by way of a double, which rounds a few of the shortest forms differently.
    match text.parse::<f64>() {
        Ok(wide) if ty.is_float() && ty.encode(wide) != bits => float(ty.decode(bits)),
        _ if ty.is_float() => with_point(text),
        _ => text,
    }
}

pub(super) fn float(number: f64) -> String {
    with_point(format!("{number:?}"))
}

/// For Amber, a number without a point is an integer.
fn with_point(text: String) -> String {
    match text.contains('.') {
        true => text,
        false => text.replace('e', ".0e"),
    }
}
