//! What a shader expects from outside, and the inputs that spvmin makes up for it.
//!
//! A driver and the interpreter are given the same [`Resource`]s, so their outputs can be compared.

mod addresses;
mod aliases;
mod bytes;
mod contents;
mod data;
mod descriptors;
mod formats;
mod inventory;
mod layout;
mod patch;
mod resources;
mod robustness;
mod seeding;
mod shader;
mod stage;
mod targets;
mod texels;
mod uniforms;
mod values;
mod varyings;
mod vertices;
mod views;

pub use aliases::Alias;
pub use bytes::Bytes;
pub use contents::{Given, Inputs, MAX_TOTAL_BYTES, Picture};
pub use data::{AddressMode, Border, Data, Draw, ImageSize, Sampler, Store, StoredPointer, View};
pub use descriptors::{Address, Binding, DescriptorKind, Descriptors};
pub use inventory::resources;
pub use layout::Layout;
pub use patch::{Literal, Patch};
pub use resources::{DEPTH, Home, LOCATION_BYTES, Link, PUSH, Resource, Shape, Usage, color_name};
pub use robustness::{Guard, Robustness};
pub use seeding::{Floats, Integers};
pub use shader::{Shader, Source, Variable};
pub use stage::Stage;
pub use targets::Targets;
pub use texels::{Image, Texel};
pub use uniforms::{loose_uniform_layout, loose_uniform_name};
pub use varyings::{Place, Slot, Type, Varying};
pub use vertices::{POSITION, VertexOutput, attribute_name, varying_name, vertex_targets};
