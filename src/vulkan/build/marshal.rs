//! Turns an archive's JSON into the C structs that it mirrors.
//!
//! A [`Shape`] lists a struct's members in their order in memory. Each is written at the next offset
//! that suits its type, as a C compiler would place it, and what it points to is written the same
//! way into a block of its own. The blocks live as long as the [`Marshal`].

use std::ffi::c_void;

use anyhow::{Context, Result, bail, ensure};
use ash::vk;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::shapes::{CHAINED, Member, Shape};
use crate::archive::{Key, Members, Tag};

pub struct Marshal<'a> {
    /// The tag of the entry.
    tag: Tag,
    handle_of: &'a dyn Fn(Key) -> Option<u64>,
    /// Words, so that each block is aligned for any member.
    blocks: Vec<Vec<u64>>,
}

impl<'a> Marshal<'a> {
    pub fn new(tag: Tag, handle_of: &'a dyn Fn(Key) -> Option<u64>) -> Self {
        Self {
            tag,
            handle_of,
            blocks: Vec::new(),
        }
    }

    /// `T` must be the struct that `shape` describes.
    pub fn root<T>(&mut self, shape: Shape, object: &Value) -> Result<*const T> {
        let mut bytes = Vec::new();
        self.write(shape, object, &[], &mut bytes)?;
        assert_eq!(
            bytes.len(),
            size_of::<T>(),
            "the shape is not that of the struct"
        );
        Ok(self.keep(&bytes).cast())
    }

    /// Appends a struct. `later` are the structs that follow it in its chain.
    fn write(
        &mut self,
        shape: Shape,
        value: &Value,
        later: &[Value],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        align(out, alignment(shape));
        for member in shape {
            self.write_member(member, value, later, out)?;
        }
        align(out, alignment(shape));
        Ok(())
    }

    fn write_member(
        &mut self,
        member: &Member,
        value: &Value,
        later: &[Value],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match *member {
            Member::Header(structure_type) => {
                put_word(out, structure_type as u32);
                let chain = if later.is_empty() {
                    value.list("pNext")
                } else {
                    later
                };
                let next = self.chain(chain)?;
                put_size(out, next as usize);
            }
            Member::Words(names) => {
                for name in names.split(' ') {
                    put_word(out, integer(value, name)? as u32);
                }
            }
            Member::Floats(names) => {
                for name in names.split(' ') {
                    let number = get(value, name).map_or(Some(0.0), Value::as_f64);
                    let number = number.with_context(|| format!("`{name}` is no number"))?;
                    put_word(out, (number as f32).to_bits());
                }
            }
            Member::ImageLayouts(names) => {
                for name in names.split(' ') {
                    let mut layout = vk::ImageLayout::from_raw(integer(value, name)? as i32);
                    // It needs a window system, and makes no difference to a pipeline.
                    if layout == vk::ImageLayout::PRESENT_SRC_KHR {
                        layout = vk::ImageLayout::GENERAL;
                    }
                    put_word(out, layout.as_raw() as u32);
                }
            }
            Member::Half(name) => out.extend((integer(value, name)? as u16).to_ne_bytes()),
            Member::Wide(name) => put_wide(out, integer(value, name)?),
            Member::Size(name) => put_size(out, integer(value, name)? as usize),
            Member::Handle(name, tag) => put_wide(out, self.handle(value, name, tag)?),
            Member::PipelineHandle(name) => put_wide(out, self.handle(value, name, self.tag)?),
            Member::Text(name) => {
                let text = value[name]
                    .as_str()
                    .with_context(|| format!("`{name}` is no text"))?;
                put_size(out, self.keep(text.as_bytes()) as usize);
            }
            Member::Data(name) => {
                let data = BASE64_STANDARD.decode(value[name].as_str().unwrap_or_default())?;
                put_size(out, data.len());
                put_size(out, self.keep(&data) as usize);
            }
            Member::Inline(name, shape) => self.write(shape, &value[name], &[], out)?,
            Member::Pointer(name, shape) => {
                let pointee = get(value, name).map_or(&[][..], std::slice::from_ref);
                put_size(out, self.items(shape, pointee)? as usize);
            }
            Member::List(name, shape) => {
                let items = list(value, name)?;
                put_word(out, items.len() as u32);
                put_size(out, self.items(shape, items)? as usize);
            }
            Member::Items(name, counter, shape) => {
                let items = list(value, name)?;
                if let Some(counter) = counter.filter(|_| !items.is_empty()) {
                    let count = value.number(counter).max(value.list(counter).len() as u64);
                    ensure!(
                        items.len() as u64 == count,
                        "`{name}` does not match `{counter}`"
                    );
                }
                put_size(out, self.items(shape, items)? as usize);
            }
            Member::Null => put_size(out, 0),
        }
        Ok(())
    }

    fn chain(&mut self, structs: &[Value]) -> Result<*const c_void> {
        let Some((first, later)) = structs.split_first() else {
            return Ok(std::ptr::null());
        };
        ensure!(later.len() < CHAINED.len(), "a `pNext` chain is too long");
        let wanted = first.number("sType");
        let is_wanted = |shape: &Shape| matches!(shape[0], Member::Header(own) if own == wanted);
        let Some(shape) = CHAINED.iter().map(|row| row.1).find(is_wanted) else {
            let name = vk::StructureType::from_raw(wanted as i32);
            bail!("spvmin cannot give a driver the struct {name:?}");
        };
        let mut bytes = Vec::new();
        self.write(shape, first, later, &mut bytes)?;
        Ok(self.keep(&bytes))
    }

    fn items(&mut self, shape: Shape, items: &[Value]) -> Result<*const c_void> {
        if items.is_empty() {
            return Ok(std::ptr::null());
        }
        let mut bytes = Vec::new();
        for item in items {
            self.write(shape, item, &[], &mut bytes)?;
        }
        Ok(self.keep(&bytes))
    }

    fn handle(&self, value: &Value, name: &str, tag: Tag) -> Result<u64> {
        match get(value, name).and_then(|handle| handle.as_key(tag)) {
            Some(key) => (self.handle_of)(key).with_context(|| format!("{key} has not been built")),
            None => Ok(0),
        }
    }

    /// At least a word of zeros follows, which ends a string.
    fn keep(&mut self, bytes: &[u8]) -> *const c_void {
        let mut padded = bytes.to_vec();
        padded.resize(bytes.len().next_multiple_of(8) + 8, 0);
        let block = Vec::from_iter(padded.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
        let start = block.as_ptr();
        self.blocks.push(block);
        start.cast()
    }
}

fn get<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    match name {
        "." => Some(value),
        _ => value.pointer(&format!("/{name}")),
    }
}

/// A missing member is zero.
fn integer(value: &Value, name: &str) -> Result<u64> {
    let Some(member) = get(value, name) else {
        return Ok(0);
    };
    let number = member
        .as_u64()
        .or(member.as_i64().map(|signed| signed as u64));
    number.with_context(|| format!("`{name}` is no integer"))
}

fn list<'a>(value: &'a Value, name: &str) -> Result<&'a [Value]> {
    match get(value, name) {
        Some(member) => Ok(member
            .as_array()
            .with_context(|| format!("`{name}` is no list"))?),
        None => Ok(&[]),
    }
}

fn alignment(shape: Shape) -> usize {
    let of_member = |member: &Member| match member {
        Member::Words(_) | Member::Floats(_) | Member::ImageLayouts(_) => align_of::<u32>(),
        Member::Half(_) => align_of::<u16>(),
        Member::Wide(_) | Member::Handle(..) | Member::PipelineHandle(_) => align_of::<u64>(),
        Member::Inline(_, inner) => alignment(inner),
        _ => align_of::<usize>(),
    };
    shape.iter().map(of_member).max().unwrap_or(1)
}

fn align(out: &mut Vec<u8>, alignment: usize) {
    out.resize(out.len().next_multiple_of(alignment), 0);
}

fn put_word(out: &mut Vec<u8>, word: u32) {
    out.extend(word.to_ne_bytes());
}

fn put_wide(out: &mut Vec<u8>, number: u64) {
    align(out, align_of::<u64>());
    out.extend(number.to_ne_bytes());
}

/// Also for a pointer.
fn put_size(out: &mut Vec<u8>, size: usize) {
    align(out, align_of::<usize>());
    out.extend(size.to_ne_bytes());
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_chained_shape_has_the_type_and_the_size_of_its_struct() {
        for &((structure_type, size), shape) in CHAINED {
            let mut bytes = Vec::new();
            let mut marshal = Marshal::new(Tag::GRAPHICS, &|_| None);
            marshal.write(shape, &json!({}), &[], &mut bytes).unwrap();
            assert_eq!(
                bytes[..4],
                structure_type.as_raw().to_ne_bytes(),
                "{structure_type:?}"
            );
            assert_eq!(bytes.len(), size, "{structure_type:?}");
        }
    }
}
