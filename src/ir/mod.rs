//! The lossless module: its words, what each word means, and how they are read and written.

mod build;
pub mod classes;
mod debug;
mod decode;
pub mod grammar;
mod inst;
mod kinds;
mod limits;
mod module;
pub mod newer;
mod operands;
mod parts;
mod strings;

pub use decode::{DecodeError, MAX_BYTES, check_whole, is_binary};
pub use inst::{Id, Inst, InstId, Word};
pub use kinds::Section;
pub use limits::Limit;
pub use module::{Module, Version};
pub use operands::{ImageType, PathRoot};

pub type Map<K, V> = rustc_hash::FxHashMap<K, V>;
pub type Set<T> = rustc_hash::FxHashSet<T>;
