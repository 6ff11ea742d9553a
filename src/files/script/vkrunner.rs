//! VkRunner's `.shader_test`: sections in brackets, of which `[test]` has the commands.
//!
//! Its buffers are declared by their use, and are as large as the furthest command needs.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use super::pipelines::{self, DEFAULT_FORMAT, DEFAULT_SIZE};
use super::sources::{self, Sources, version_in};
use super::types::{DataType, Literal, integer};
use super::value::{
    Action, Attached, Attribute, Bound, Buffer, Comparison, Expectation, Pipeline, Script,
    Tolerance, Topology, Work, descriptor_name,
};
use super::words::{Words, shortened};
use crate::reflect::{PUSH, Stage, color_name};
use crate::semantics::Scalar;

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\[(require|test|comment|indices|vertex data|[a-z ]+ shader[a-z ]*)\]").unwrap()
});
const MAX_BUFFERS: usize = 2048;

struct Reader<'a> {
    words: Words<'a>,
    sources: Sources<'a>,
    script: Script,
    /// All the shaders, and all that is bound so far.
    pipeline: Pipeline,
    /// The minor version of SPIR-V.
    version: u8,
    format: DataType,
    clear_color: [f32; 4],
    tolerances: [Tolerance; 4],
    /// By the kind of buffer: whether arrays are laid out by std140.
    is_std140: BTreeMap<&'a str, bool>,
}

pub(super) fn starts(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| HEADER.is_match(line))
}

pub(super) fn read(text: &str, sources: Sources) -> Result<Script> {
    let mut reader = Reader {
        words: Words::new(text),
        sources,
        script: Script::default(),
        pipeline: Pipeline {
            size: DEFAULT_SIZE,
            ..Pipeline::default()
        },
        version: 0,
        format: DataType::of_format(DEFAULT_FORMAT)?,
        clear_color: [0.0; 4],
        tolerances: [Tolerance::Absolute(0.01); 4],
        is_std140: [("ubo", true)].into(),
    };
    let result = reader.sections();
    reader.words.locate(result)?;
    reader.script.shaders = reader.pipeline.shaders;
    Ok(reader.script)
}

fn is_header(line: &str) -> bool {
    HEADER.is_match(line.trim_start())
}

impl<'a> Reader<'a> {
    /// The commands are read last, since they need the other sections.
    fn sections(&mut self) -> Result<()> {
        let mut tests = Vec::new();
        self.words.text_until(is_header);
        while let Some(header) = self.words.raw_line() {
            let title = header.split(['[', ']']).nth(1).unwrap_or_default();
            let line = self.words.line;
            let text = self.words.text_until(is_header);
            let mut inner = Words::new(text);
            inner.line = line;
            if title == "test" {
                tests.push(inner);
                continue;
            }
            let outer = std::mem::replace(&mut self.words, inner);
            match title {
                "comment" => {}
                "require" => self.requirements()?,
                "vertex data" => self.vertex_data()?,
                "indices" => self.indices()?,
                _ => self.shader(title, text)?,
            }
            self.words = outer;
        }
        for test in tests {
            self.words = test;
            while let Some(keyword) = self.words.statement()? {
                self.command(keyword)?;
            }
        }
        Ok(())
    }

    fn requirements(&mut self) -> Result<()> {
        let words = &mut self.words;
        while let Some(name) = words.statement()? {
            match name {
                "vulkan" => {
                    let minor = words.word("the version")?.split('.').nth(1).unwrap_or("0");
                    self.version = self.version.max(version_in(&format!("vulkan1.{minor}"))?);
                }
                "framebuffer" => self.format = DataType::of_format(words.word("the format")?)?,
                "fbsize" => {
                    self.pipeline.size = words.integers()?;
                    ensure!(!self.pipeline.size.contains(&0), "the framebuffer is empty");
                }
                "fence_timeout" => words.skip_line(),
                "depthstencil" => bail!("depthstencil is not supported"),
                "VK_KHR_spirv_1_4" => self.version = self.version.max(4),
                _ if name.starts_with("VK_") || name.starts_with("SubgroupSupported") => {}
                _ => {
                    let feature = name.rsplit('.').next().unwrap_or(name);
                    self.script.features.insert(feature.into());
                }
            }
        }
        Ok(())
    }

    fn shader(&mut self, title: &str, text: &str) -> Result<()> {
        let (name, format) = title.split_once(" shader").unwrap_or_default();
        let stage = Some(stage_named(name)?);
        let module = match format.trim() {
            "" => self.sources.compile(text, stage, self.version)?,
            "spirv" => self.sources.assemble(text, None, self.version)?,
            "binary" | "spirv hex" => sources::from_hex(text)?,
            "passthrough" => sources::passthrough(),
            other => bail!("shaders in `{}` are not supported", shortened(other)),
        };
        let shaders = &mut self.pipeline.shaders;
        ensure!(
            shaders.iter().all(|other| other.stage != stage),
            "a second {name} shader is not supported"
        );
        shaders.push(Attached {
            name: name.into(),
            stage,
            module,
            entry: "main".into(),
            spec: Vec::new(),
        });
        shaders.sort_by_key(|shader| shader.stage);
        Ok(())
    }

    fn add_buffer(&mut self, name: &str, ty: DataType) -> Result<usize> {
        let buffers = &mut self.script.buffers;
        ensure!(
            buffers.len() < MAX_BUFFERS,
            "more than the limit of {MAX_BUFFERS} buffers"
        );
        buffers.push(Buffer {
            name: name.into(),
            ty,
            bytes: Vec::new().into(),
            image: None,
        });
        Ok(buffers.len() - 1)
    }

    /// A row of columns such as `0/R32G32_SFLOAT`, and then a row of numbers for each vertex.
    fn vertex_data(&mut self) -> Result<()> {
        let mut columns = Vec::new();
        let mut heading = self.words.statement()?;
        while let Some(word) = heading {
            let (location, format) = word.split_once('/').context("expected LOCATION/FORMAT")?;
            let ty = DataType::of_format(format)?;
            let attribute = Attribute {
                buffer: self.add_buffer(word, ty.clone())?,
                offset: 0,
                stride: ty.bytes(),
                ty,
            };
            columns.push(attribute.buffer);
            let location = integer(location)?.try_into()?;
            self.pipeline.attributes.insert(location, attribute);
            heading = self.words.take();
        }
        while self.words.advance()? {
            if self.words.peek().is_some() {
                for &buffer in &columns {
                    self.element(buffer)?;
                }
            }
        }
        Ok(())
    }

    /// Adds the next numbers to a buffer as one element.
    fn element(&mut self, buffer: usize) -> Result<()> {
        let Buffer { ty, bytes, .. } = &mut self.script.buffers[buffer];
        for _ in 0..ty.numbers() {
            let number = Literal::parse(self.words.word("a number")?, ty.scalar)?;
            let index = bytes.len() / ty.scalar.bytes();
            ty.append(bytes.edit(), index, number);
        }
        Ok(())
    }

    fn indices(&mut self) -> Result<()> {
        let buffer = self.add_buffer("indices", DataType::of_scalar(Scalar::U32))?;
        self.pipeline.indices = Some(buffer);
        while self.words.advance()? {
            while self.words.peek().is_some() {
                self.element(buffer)?;
            }
        }
        Ok(())
    }

    fn command(&mut self, keyword: &'a str) -> Result<()> {
        let words = &mut self.words;
        let line = words.line;
        let action = match keyword {
            _ if words.accept("entrypoint") => {
                let (stage, entry) = (stage_named(keyword)?, words.word("the entry point")?);
                let mut shaders = self.pipeline.shaders.iter_mut();
                let shader = shaders.find(|shader| shader.stage == Some(stage));
                shader.context("there is no such shader")?.entry = entry.into();
                None
            }
            "ssbo" | "ubo" | "push" if words.accept("layout") => {
                while words.peek().is_some() {
                    if !words.accept("column_major") {
                        let is_std140 = words.choice(&[("std140", true), ("std430", false)])?;
                        self.is_std140.insert(keyword, is_std140);
                    }
                }
                None
            }
            "ssbo" | "ubo" => {
                let name = self.descriptor()?;
                if self.words.accept("subdata") {
                    Some(self.write(keyword, &name)?)
                } else {
                    let size = self.words.integer()?;
                    self.buffer(&name, size)?;
                    None
                }
            }
            "uniform" if words.accept("ubo") => {
                let name = self.descriptor()?;
                Some(self.write("ubo", &name)?)
            }
            "uniform" | "push" => Some(self.write("push", PUSH)?),
            "tolerance" => {
                self.tolerances = words.tolerances()?;
                None
            }
            "clear" if words.accept("color") => {
                self.clear_color = words.floats()?;
                None
            }
            "clear" => {
                let texel = self.format.cleared(self.clear_color)?;
                Some(Action::Clear(vec![(self.framebuffer()?, texel)]))
            }
            "compute" => {
                let groups = words.integers()?;
                Some(self.run(Work::Dispatch(groups))?)
            }
            "draw" => {
                let work = draw(words, self.pipeline.size)?;
                self.framebuffer()?;
                Some(self.run(work)?)
            }
            "probe" if words.accept("ssbo") => Some(Action::Expect(self.numbers()?)),
            "probe" => Some(Action::Expect(self.pixels([1; 2])?)),
            "relative" if words.accept("probe") => {
                Some(Action::Expect(self.pixels(self.pipeline.size)?))
            }
            _ => bail!("`{}` is not supported", shortened(keyword)),
        };
        if let Some(action) = action {
            self.script.add(line, action);
        }
        Ok(())
    }

    /// `BINDING` or `SET:BINDING`.
    fn descriptor(&mut self) -> Result<String> {
        let word = self.words.word("the binding")?;
        let (set, binding) = word.split_once(':').unwrap_or(("0", word));
        let (set, binding) = (integer(set)?.try_into()?, integer(binding)?.try_into()?);
        Ok(descriptor_name(set, binding, 0))
    }

    /// The buffer of a resource, with at least so many bytes.
    fn buffer(&mut self, name: &str, least: usize) -> Result<usize> {
        if !self.pipeline.bindings.contains_key(name) {
            let bound = Bound {
                buffer: self.add_buffer(name, DataType::of_scalar(Scalar::U32))?,
                ..Bound::default()
            };
            self.pipeline.bindings.insert(name.into(), bound);
        }
        let buffer = self.pipeline.bindings[name].buffer;
        if let Some(more) = least.checked_sub(self.script.buffers[buffer].bytes.len()) {
            self.script.room_for(&[more])?;
            self.script.buffers[buffer].bytes.edit().resize(least, 0);
        }
        Ok(buffer)
    }

    fn framebuffer(&mut self) -> Result<usize> {
        let name = color_name(0);
        if !self.pipeline.bindings.contains_key(&name) {
            let bound = Bound {
                buffer: self.add_buffer("framebuffer", self.format.clone())?,
                format: Some(self.format.format.clone()),
                is_image: true,
                ..Bound::default()
            };
            self.script.frame(bound.buffer, self.pipeline.size)?;
            self.pipeline.bindings.insert(name.clone(), bound);
        }
        Ok(self.pipeline.bindings[&name].buffer)
    }

    fn data_type(&mut self, kind: &str) -> Result<DataType> {
        let is_std140 = self.is_std140.get(kind) == Some(&true);
        DataType::of_glsl(self.words.word("the type")?, is_std140)
    }

    fn values(&mut self, ty: &DataType) -> Result<Vec<Literal>> {
        let mut values = vec![Literal::parse(self.words.word("a value")?, ty.scalar)?];
        while let Some(word) = self.words.take() {
            values.push(Literal::parse(word, ty.scalar)?);
        }
        Ok(values)
    }

    fn write(&mut self, kind: &str, name: &str) -> Result<Action> {
        let (ty, offset) = (self.data_type(kind)?, self.words.integer::<usize>()?);
        let mut bytes = Vec::new();
        for (index, value) in self.values(&ty)?.into_iter().enumerate() {
            ty.append(&mut bytes, index, value);
        }
        Ok(Action::Write {
            buffer: self.buffer(name, offset.saturating_add(bytes.len()))?,
            offset,
            bytes,
        })
    }

    fn run(&mut self, work: Work) -> Result<Action> {
        let mut pipeline = self.pipeline.clone();
        let is_compute = matches!(work, Work::Dispatch(_));
        (pipeline.shaders).retain(|it| (it.stage == Some(Stage::Compute)) == is_compute);
        if is_compute {
            pipeline.bindings.remove(&color_name(0));
        }
        pipeline.check_for(&work)?;
        Ok(Action::Run(Arc::new(pipeline), work))
    }

    fn numbers(&mut self) -> Result<Expectation> {
        let (ty, name) = (self.data_type("ssbo")?, self.descriptor()?);
        let offset: usize = self.words.integer()?;
        let comparison = self.words.choice(&[
            ("==", Comparison::Equal),
            ("~=", Comparison::Near(self.tolerances)),
            ("!=", Comparison::NotEqual),
            ("<", Comparison::Less),
            ("<=", Comparison::AtMost),
            (">", Comparison::Greater),
            (">=", Comparison::AtLeast),
        ])?;
        let values = self.values(&ty)?;
        ensure!(
            self.pipeline.bindings.contains_key(&name),
            "no buffer is bound there"
        );
        Ok(Expectation::Numbers {
            buffer: self.buffer(&name, offset.saturating_add(ty.end_of(values.len())))?,
            offset,
            ty,
            comparison,
            values,
        })
    }

    /// Its coordinates are in units of so many pixels.
    fn pixels(&mut self, unit: [u32; 2]) -> Result<Expectation> {
        let words = &mut self.words;
        let (is_all, is_rectangle) = (words.accept("all"), words.accept("rect"));
        let channels = words.choice(&[("rgb", 3), ("rgba", 4)])?;
        let [width, height] = self.pipeline.size;
        let mut area = [0, 0, width, height];
        if !is_all {
            area = [0, 0, 1, 1];
            for at in 0..if is_rectangle { 4 } else { 2 } {
                area[at] = (words.float()? as f32 * unit[at % 2] as f32) as u32;
            }
        }
        Ok(Expectation::Pixels {
            color: (0..channels)
                .map(|_| words.float())
                .collect::<Result<_>>()?,
            buffer: self.framebuffer()?,
            area,
            tolerances: self.tolerances,
        })
    }
}

fn stage_named(name: &str) -> Result<Stage> {
    let mut words = Words::new(name);
    words.advance()?;
    pipelines::stage(&mut words)
}

fn draw(words: &mut Words, size: [u32; 2]) -> Result<Work> {
    if words.accept("rect") {
        return Ok(match words.accept("ortho") {
            true => Work::in_pixels(words.floats()?, size, None),
            false => Work::Rectangle(words.floats()?, None),
        });
    }
    words.expect("arrays")?;
    Ok(Work::Vertices {
        is_indexed: words.accept("indexed"),
        topology: Topology::named(words.word("the topology")?)?,
        first: words.integer()?,
        count: Some(words.integer()?),
    })
}
