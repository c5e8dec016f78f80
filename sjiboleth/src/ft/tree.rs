//! A query as it was written, with the values of its parameters put in.

use std::borrow::Cow;
use std::ops::Bound;

/// Without its escapes.
pub type Text<'a> = Cow<'a, [u8]>;

/// A name without its `$`, and its value, as in `=>{$weight: 2}`.
pub type Setting<'a> = (Text<'a>, Text<'a>);

#[derive(Clone, Debug, PartialEq)]
pub struct Query<'a> {
    pub filter: Node<'a>,
    pub nearest: Option<Nearest<'a>>,
}

/// `=>[KNN count @field $vector]`
#[derive(Clone, Debug, PartialEq)]
pub struct Nearest<'a> {
    pub count: Text<'a>,
    pub field: Text<'a>,
    pub vector: Text<'a>,
    /// `AS name` is among them, as `yield_distance_as`.
    pub settings: Vec<Setting<'a>>,
}

/// What one word or one tag must be.
#[derive(Clone, Debug, PartialEq)]
pub enum Word<'a> {
    Plain(Text<'a>),
    /// With a star in front, behind, or both.
    Affix(Text<'a>, [bool; 2]),
    /// `w'a?c*'`, with its escapes.
    Wildcard(Text<'a>),
    /// With the number of edits.
    Fuzzy(Text<'a>, u8),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Node<'a> {
    All,
    Word(Word<'a>),
    Phrase(Text<'a>),
    And(Vec<Node<'a>>),
    Or(Vec<Node<'a>>),
    Not(Box<Node<'a>>),
    /// It only counts for the score.
    Optional(Box<Node<'a>>),
    InFields(Vec<Text<'a>>, Box<Node<'a>>),
    With(Box<Node<'a>>, Vec<Setting<'a>>),
    Tags(Text<'a>, Vec<Word<'a>>),
    /// Each bound reads as a number, or as an infinity.
    Range(Text<'a>, [Bound<Text<'a>>; 2]),
    /// The longitude, the latitude and the radius, and the unit of that.
    Circle(Text<'a>, [f64; 3], Text<'a>),
    /// The name of a relation, and the shape in well-known text.
    Shape(Text<'a>, Text<'a>, Text<'a>),
    /// The radius and the vector.
    VectorRange(Text<'a>, f64, Text<'a>),
    Missing(Text<'a>),
}
