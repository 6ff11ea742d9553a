//! The commands of a `[test]` section.
//!
//! Buffers are declared by their use, and are as large as the furthest command needs.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::sections::{Reader, stage_named};
use crate::files::script::types::{DataType, Literal, integer};
use crate::files::script::value::{
    Action, Bound, Comparison, Expectation, Topology, Work, descriptor_name,
};
use crate::files::script::words::{Words, shortened};
use crate::reflect::{PUSH, Stage, color_name};
use crate::semantics::Scalar;

impl<'a> Reader<'a> {
    pub fn command(&mut self, keyword: &'a str) -> Result<()> {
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
                    if self.is_for_amber {
                        self.counts.insert(name, size);
                    }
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
        let name = self.words.word("the type")?;
        DataType::of_glsl(
            name,
            is_std140 && (!self.is_for_amber || name.contains("mat")),
        )
    }

    /// The buffer of a resource, with room for so many numbers of the type at the offset.
    fn typed_buffer(
        &mut self,
        name: &str,
        ty: &DataType,
        offset: usize,
        count: usize,
    ) -> Result<usize> {
        let stated = self
            .counts
            .remove(name)
            .unwrap_or(0)
            .saturating_mul(ty.bytes());
        self.buffer(name, offset.saturating_add(ty.end_of(count)).max(stated))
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
        let values = self.values(&ty)?;
        for (index, &value) in values.iter().enumerate() {
            ty.append(&mut bytes, index, value);
        }
        Ok(Action::Write {
            buffer: self.typed_buffer(name, &ty, offset, values.len())?,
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
            buffer: self.typed_buffer(&name, &ty, offset, values.len())?,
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
