//! The rules of the search that could be left out. `docs/benchmarks.md` has what each gains.
//!
//! A build with the feature `ablation` leaves out the one that `$SPVMIN_WITHOUT` names.

#[derive(Clone, Copy, Debug)]
pub(super) enum Rule {
    /// One candidate holds many steps, of any passes.
    Leap,
    /// An edit whose chance is low is passed over until the confirming lap.
    PutOff,
    /// The confirming lap gives such edits a run, unless their chance is very low.
    Confirm,
    /// It doubts what was learned in a larger case.
    Doubt,
    /// It tries edits that put something in place of what seems needed.
    StandIns,
    /// A shrinking lap starts over after a phase that has gained.
    StartOver,
    /// A rewrite that grows the case begins a transaction.
    Transactions,
    /// Features say which kinds of instruction a case has,
    Kinds,
    /// whether those would survive an optimizer,
    Liveness,
    /// and which instructions it has.
    Instructions,
    /// The more features of a class have turned out to be needed, the likelier are the others.
    Density,
    /// Leaps get shorter while too many fail.
    Caution,
}

impl Rule {
    #[cfg(not(feature = "ablation"))]
    pub fn is_on(self) -> bool {
        true
    }

    #[cfg(feature = "ablation")]
    pub fn is_on(self) -> bool {
        static WITHOUT: std::sync::LazyLock<Option<String>> =
            std::sync::LazyLock::new(|| std::env::var("SPVMIN_WITHOUT").ok());
        WITHOUT
            .as_ref()
            .is_none_or(|name| *name != format!("{self:?}"))
    }
}
