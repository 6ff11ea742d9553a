//! How long a run may take, if the user has not said.
//!
//! A hang should cost little, so the usual limit is short. That could lose a candidate that is only
//! slow, in two ways. The run may have been held up by others: then it is made again alone. Or the
//! candidate is slow by nature: so the engine now and then asks again *patiently*, under a long
//! limit, and a run that ends in that time sets the pace from then on.

use std::time::Duration;

use parking_lot::Mutex;

pub(super) struct Timeouts {
    /// The user's limit, which holds for every run.
    fixed: Option<Duration>,
    /// The limit until a run has been timed.
    first: Option<Duration>,
    speed: Mutex<Speed>,
}

#[derive(Clone, Copy)]
struct Speed {
    /// The time of the slowest run that has set the pace.
    pace: Option<Duration>,
    /// How many times longer a run gets when it shares the machine.
    crowding: u32,
}

impl Timeouts {
    pub fn new(fixed: Option<Duration>, first: Option<Duration>) -> Self {
        let speed = Speed {
            pace: None,
            crowding: 1,
        };
        Self {
            fixed,
            first,
            speed: Mutex::new(speed),
        }
    }

    pub fn fixed(&self) -> Option<Duration> {
        self.fixed
    }

    pub fn pace(&self) -> Duration {
        self.speed.lock().pace.unwrap_or_default()
    }

    /// For a run that has the machine to itself.
    pub fn alone(&self) -> Option<Duration> {
        self.limit(|pace, _| Duration::from_secs(1) + 2 * pace)
    }

    pub fn shared(&self) -> Option<Duration> {
        self.limit(|pace, crowding| (Duration::from_secs(1) + 2 * pace) * crowding)
    }

    pub fn patient(&self) -> Option<Duration> {
        self.limit(|pace, _| Duration::from_secs(10) + 4 * pace)
    }

    /// Notes that a run which must not be lost has taken this long.
    pub fn set_pace(&self, time: Duration) {
        let mut speed = self.speed.lock();
        speed.pace = speed.pace.max(Some(time));
    }

    /// Notes that a run has timed out among others, and ended in time alone.
    pub fn note_crowding(&self) {
        let mut speed = self.speed.lock();
        speed.crowding = (2 * speed.crowding).min(1024);
    }

    fn limit(&self, formula: impl Fn(Duration, u32) -> Duration) -> Option<Duration> {
        let Speed { pace, crowding } = *self.speed.lock();
        let measured = pace.map(|pace| formula(pace, crowding));
        self.fixed.or(measured).or(self.first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_pace(milliseconds: u64) -> Timeouts {
        let timeouts = Timeouts::new(None, None);
        timeouts.set_pace(Duration::from_millis(milliseconds));
        timeouts
    }

    #[test]
    fn the_limit_follows_the_slowest_run_that_counts() {
        assert_eq!(Timeouts::new(None, None).shared(), None);
        assert_eq!(at_pace(30).shared(), Some(Duration::from_millis(1060)));
        let slow = at_pace(30_000);
        slow.set_pace(Duration::from_secs(1));
        assert_eq!(slow.alone(), Some(Duration::from_secs(61)));
        assert_eq!(slow.patient(), Some(Duration::from_secs(130)));
    }

    #[test]
    fn crowding_lengthens_only_shared_runs() {
        let timeouts = at_pace(500);
        timeouts.note_crowding();
        assert_eq!(timeouts.shared(), Some(Duration::from_secs(4)));
        assert_eq!(timeouts.alone(), Some(Duration::from_secs(2)));
    }

    #[test]
    fn the_users_limit_is_never_stretched() {
        let limit = Some(Duration::from_secs(3));
        let timeouts = Timeouts::new(limit, None);
        timeouts.set_pace(Duration::from_secs(2));
        timeouts.note_crowding();
        assert_eq!([timeouts.shared(), timeouts.patient()], [limit; 2]);
    }
}
