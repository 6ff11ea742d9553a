//! Where [`super::Facts`] keeps an analysis whose type is private to the file that computes it.

use std::any::Any;
use std::sync::OnceLock;

#[derive(Default)]
pub(super) struct Slot(OnceLock<Box<dyn Any + Send + Sync>>);

impl Slot {
    /// Only one function may use a slot, so that it always asks for the same type.
    pub fn get_or_init<T: Any + Send + Sync>(&self, compute: impl FnOnce() -> T) -> &T {
        let analysis = self.0.get_or_init(|| Box::new(compute()));
        analysis.downcast_ref().expect("a slot has one type")
    }
}
