//! Iteration with tests that can fail.

use rx_base::Result;

/// `Iterator::any` for a test that can fail.
pub fn any<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if test(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}
