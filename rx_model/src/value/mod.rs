//! What stored text means. Search, sorting, Gremlin, rules and declared indexes all ask here.
//!
//! A hash holds only text, which is [`Untyped`]. It is read as whatever it is compared with, which is a [`Comparand`].
//! There are two kinds of number. A [`Number`] is a value alone, and serves to compare. A [`Numeric`] also has one of
//! Gremlin's types, and serves to calculate and to store.

mod digits;
mod number;
mod numeric;
mod sum;
pub mod time;
mod untyped;

pub use number::Number;
pub use numeric::Numeric;
pub use sum::{Amount, Sum};
pub use time::Date;
pub use untyped::{Comparand, Untyped};

/// The lower and the upper bound of a range.
pub type Interval<T> = (std::ops::Bound<T>, std::ops::Bound<T>);
