//! The optimizer core: rewrites that keep a module's meaning.
//!
//! Each has `sites`, which lists where it can be done, and `rewrite`, which does it at one of
//! them. Any subset of the sites can be rewritten in one editor.

pub mod ccp;
mod constant;
pub mod descriptors;
mod fold;
pub mod inline;
mod location;
pub mod mem2reg;
mod returns;
mod specialization;
mod split;
pub mod sroa;
pub mod wrap_kill;

pub use constant::Constant;
pub use fold::fold;
pub use specialization::with_default;
