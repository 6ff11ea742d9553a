//! Accesses that leave a buffer, on a device with robust access.
//!
//! | | A read | A write |
//! |---|---|---|
//! | `robustBufferAccess` | Unspecified | Dropped, or anywhere in the buffer |
//! | `robustBufferAccess2` | Zero | Dropped |
//!
//! With the first, a read that is less than 16 bytes from one that is out of bounds may count as out of
//! bounds too. With the second, a device may round the range up, and a read may get what a dropped write
//! has had. With both, the part of a vector that is within the buffer may be left out.

use super::machine::Machine;
use super::objects::Object;
use crate::reflect::{Guard, Shape};
use crate::semantics::{Doubt, Number, Pointer, Scalar, Value, sign_extend};

const NEAR: usize = 16;
/// The most to which a device may round up the range of a storage buffer, and of a uniform buffer.
const STORAGE_GRANULE: usize = 4;
const UNIFORM_GRANULE: usize = 256;

impl Machine<'_> {
    /// Push constants and addresses have none.
    pub fn guard(&self, resource: usize) -> Guard {
        match self.resources[resource].shape {
            Shape::Buffer { .. } | Shape::TexelBuffer { .. } => self.robustness.buffers,
            Shape::Image(..) => self.robustness.images,
            _ => Guard::None,
        }
    }

    /// The offset of an element whose index is out of range. It is unspecified if that is still within
    /// the buffer, or may wrap around into it. `None` without robust access.
    pub fn stray_offset(
        &self,
        array: Pointer,
        index: Number,
        stride: u32,
    ) -> Option<Result<u32, Doubt>> {
        let &Object::Resource(resource) = self.program.objects.get(array)? else {
            return None;
        };
        if self.guard(resource) == Guard::None {
            return None;
        }
        let index = sign_extend(index.value.bits().ok()?, index.ty.bits) as u32;
        let offset = array
            .offset
            .map(|start| start.wrapping_add(index.wrapping_mul(stride)));
        let is_outside = |offset: &u32| {
            *offset as usize >= self.resources[resource].bytes.len()
                && offset.checked_add(stride.saturating_sub(1)).is_some()
        };
        Some(offset.filter(is_outside).ok_or(Doubt::Unspecified))
    }

    /// One number of a read that is not all within its buffer.
    pub fn read_past_end(&mut self, resource: usize, offset: usize) -> Value {
        let length = self.resources[resource].bytes.len();
        if self.guard(resource) == Guard::Loose {
            if offset < length + NEAR {
                self.overruns.read_nearby.insert(resource);
            }
            return Value::UNSPECIFIED;
        }
        let granule = match self.resources[resource].shape {
            Shape::Buffer { is_storage: false } => UNIFORM_GRANULE,
            _ => STORAGE_GRANULE,
        };
        if offset < length.next_multiple_of(granule) || self.overruns.written.contains(&resource) {
            return Value::UNSPECIFIED;
        }
        Value::Exact(0)
    }

    pub fn is_near_overrun(&self, resource: usize, offset: usize, ty: Scalar) -> bool {
        offset + ty.bytes() + NEAR > self.resources[resource].bytes.len()
            && self.overruns.read_nearby.contains(&resource)
    }

    pub fn write_past_end(&mut self, resource: usize) {
        match (self.resources[resource].shape, self.guard(resource)) {
            (Shape::Image(..), _) => {}
            (_, Guard::Strict) => _ = self.overruns.written.insert(resource),
            _ => self.spoil(resource),
        }
    }
}
