//! Runs a loop with the widest vector instructions that the processor has.

/// `work` is compiled once for each set of instructions. It and all that it calls must be `#[inline(always)]`.
///
/// The bound makes it a closure that is called once. Any other kind would be called through a shim, which is compiled for
/// the oldest processors alone.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}
