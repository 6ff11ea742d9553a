//! Confines a fault in spvmin's own code to the piece of work that has met it.

use std::panic::{AssertUnwindSafe, catch_unwind};

#[derive(Debug, thiserror::Error)]
#[error("spvmin has a bug, and has panicked on it: {0}")]
pub struct Panic(String);

/// The panic is printed as usual. What `work` was changing must be of no further use after one.
pub fn surviving_panic<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        Panic(text.unwrap_or_default().into())
    })
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn a_panic_on_any_thread_of_the_work_becomes_its_error() {
        let divide = |by: u32| (0..8).into_par_iter().map(|it| it / by).sum::<u32>();
        assert_eq!(surviving_panic(|| divide(4)).unwrap(), 4);
        let panic = surviving_panic(|| divide(0)).unwrap_err();
        assert!(panic.to_string().ends_with("attempt to divide by zero"));
    }
}
