//! Who asks, and under which limits.

use rx_base::{Limits, Meter, Result};
use rx_host::User;
use rx_model::protocol::QueryLimits;

use crate::{FeedExt, Task};

/// What every command has that reads or writes for a user.
pub struct Caller {
    pub user: User,
    /// After a wait it must be [resumed](Meter::resume).
    pub meter: Meter,
    pub limits: QueryLimits,
}

impl Caller {
    /// Under the limits that the settings of rx_query give. It must be made before the command's first wait.
    pub fn new(task: &Task) -> Result<Self> {
        Self::under(task, task.query_limits()?)
    }

    /// The same under other limits. The time limit also binds the task's waits.
    pub fn under(task: &Task, limits: QueryLimits) -> Result<Self> {
        task.limit_time(limits.timeout_ms);
        let allowed = Limits::new(limits.timeout_ms, limits.memory).within(task.passing_room());
        Ok(Self { user: task.user()?, meter: Meter::gauged(allowed, rx_host::allocated_by_thread), limits })
    }

    /// Lowers the time limit, which still counts from the start.
    pub fn shorten(&mut self, task: &Task, timeout_ms: u64) {
        self.limits.timeout_ms = self.limits.timeout_ms.min(timeout_ms);
        self.meter.shorten(timeout_ms);
        task.limit_time(self.limits.timeout_ms);
    }
}
