//! The sections of a `.shader_test`, which have their titles in brackets.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use crate::files::script::pipelines::{self, DEFAULT_FORMAT, DEFAULT_SIZE};
use crate::files::script::sources::{self, Sources, version_in};
use crate::files::script::types::{DataType, Literal, integer};
use crate::files::script::value::{Attached, Attribute, Buffer, Pipeline, Script, Tolerance};
use crate::files::script::words::{Words, shortened};
use crate::reflect::Stage;
use crate::semantics::Scalar;

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\[(require|test|comment|indices|vertex data|[a-z ]+ shader[a-z ]*)\]").unwrap()
});
const MAX_BUFFERS: usize = 2048;

pub(super) struct Reader<'a> {
    pub words: Words<'a>,
    sources: Sources<'a>,
    pub script: Script,
    /// All the shaders, and all that is bound so far.
    pub pipeline: Pipeline,
    /// The minor version of SPIR-V.
    version: u8,
    pub format: DataType,
    pub clear_color: [f32; 4],
    pub tolerances: [Tolerance; 4],
    /// By the kind of buffer: whether arrays are laid out by std140.
    pub is_std140: BTreeMap<&'a str, bool>,
    pub is_for_amber: bool,
    /// For Amber: the sizes that wait for their buffer's type, by the name of its resource.
    pub counts: BTreeMap<String, usize>,
}

pub fn starts(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| HEADER.is_match(line))
}

pub fn read(text: &str, sources: Sources, is_for_amber: bool) -> Result<Script> {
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
        is_for_amber,
        counts: BTreeMap::new(),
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

    pub fn add_buffer(&mut self, name: &str, ty: DataType) -> Result<usize> {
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
}

pub(super) fn stage_named(name: &str) -> Result<Stage> {
    let mut words = Words::new(name);
    words.advance()?;
    pipelines::stage(&mut words)
}
