//! Vertices that stand in several rows. As in Neptune, each row adds its labels and its values.

use anyhow::Result;
use indexmap::IndexMap;
use rx_model::stored::Typed;

use super::Vertex;
use crate::load::repeats::repeated;

/// By their keys, each with the line of its first row.
#[derive(Default)]
pub struct Gathered<'h>(pub IndexMap<String, (u64, Vertex<'h>)>);

fn items(value: Typed) -> Vec<Typed> {
    if let Typed::List(items) = value { items } else { vec![value] }
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

impl<'h> Gathered<'h> {
    /// Two values for a column that holds only one are an error, unless the later is to win.
    pub fn add(&mut self, line: u64, vertex: Vertex<'h>, later_wins: bool) -> Result<()> {
        let Some((first_line, known)) = self.0.get_mut(&vertex.key) else {
            self.0.insert(vertex.key.clone(), (line, vertex));
            return Ok(());
        };
        add_new(&mut known.labels, vertex.labels);
        for (heading, value) in vertex.values {
            match known.values.iter_mut().find(|(known, _)| known.name == heading.name) {
                None => known.values.push((heading, value)),
                Some((_, known)) if *known == value => {}
                Some((_, known)) if heading.gathers && (heading.is_list || !later_wins) => {
                    let mut all = items(std::mem::replace(known, Typed::Null));
                    add_new(&mut all, items(value));
                    *known = Typed::List(all);
                }
                Some((_, known)) if later_wins => *known = value,
                Some(_) => return Err(repeated(*first_line, &vertex.key)),
            }
        }
        Ok(())
    }
}
