//! Splits a row of a table into cells. The csv crate reads on past a misplaced quote, which loses text without a word.

use anyhow::{Result, ensure};

const OPEN_QUOTE: &str =
    "a quote is opened and not closed: close it, or pass --no-quotes if quotes are text in this file";

#[derive(Clone, Copy)]
pub struct Syntax {
    pub delimiter: char,
    pub has_quotes: bool,
}

/// Appends the next line, and says whether there was one.
type More<'a> = &'a mut dyn FnMut(&mut String) -> Result<bool>;

/// The place of the quote that closes the one before `from`.
fn closing(text: &mut String, mut from: usize, more: More) -> Result<usize> {
    loop {
        match text[from..].find('"').map(|offset| from + offset) {
            Some(at) if text[at + 1..].starts_with('"') => from = at + 2,
            Some(at) => return Ok(at),
            None => {
                from = text.len();
                ensure!(more(text)?, OPEN_QUOTE);
            }
        }
    }
}

impl Syntax {
    /// `text` is the row's first line. Spaces around a cell are dropped, and those inside its quotes stay.
    pub fn cells(self, mut text: String, more: More) -> Result<Vec<String>> {
        let (ends, mut cells, mut at) = ([self.delimiter, '\n'], Vec::new(), 0);
        loop {
            let start = text.len() - text[at..].trim_start_matches(' ').len();
            let is_quoted = self.has_quotes && text[start..].starts_with('"');
            let after = if is_quoted { closing(&mut text, start + 1, more)? + 1 } else { start };
            let end = text[after..].find(ends).map_or(text.len(), |offset| after + offset);
            let inside = &text[start..after];
            // Many files with tabs know no quotes, and then this would be several rows.
            ensure!(!(self.delimiter == '\t' && ends.iter().all(|&end| inside.contains(end))), OPEN_QUOTE);
            if is_quoted && text[after..end].trim().is_empty() {
                let cell = &inside[1..inside.len() - 1];
                cells.push(if cell.trim().is_empty() { String::new() } else { cell.replace("\"\"", "\"") });
            } else {
                ensure!(!inside.contains(ends), OPEN_QUOTE);
                cells.push(text[start..end].trim().into());
            }
            if !text[end..].starts_with(self.delimiter) {
                return Ok(cells);
            }
            at = end + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(delimiter: char, text: &str) -> Option<Vec<String>> {
        let mut lines = text.split_inclusive('\n');
        let first = lines.next()?.into();
        Syntax { delimiter, has_quotes: true }
            .cells(first, &mut |text| Ok(lines.next().map(|line| *text += line).is_some()))
            .ok()
    }

    #[test]
    fn text_comes_through_unchanged_or_not_at_all() {
        for (delimiter, text, expected) in [
            (',', "1, \"Jones, Cy\" , b \n", Some(&["1", "Jones, Cy", "b"][..])),
            (',', "\"  padded \",\" \",\"\"\"a\"\"\",\n", Some(&["  padded ", "", "\"a\"", ""])),
            ('\t', "\"Heroes\" by Bowie\t12\" single\n", Some(&["\"Heroes\" by Bowie", "12\" single"])),
            ('\t', "\"two\nlines\"\tx\n", Some(&["two\nlines", "x"])),
            ('\t', "1\t\"Heroes\n2\tLodger 12\"\n", None),
            (',', "1,\"open\n\"2\",\"b\"\n", None),
            (',', "1,\"open\n", None),
        ] {
            assert_eq!(
                cells(delimiter, text),
                expected.map(|cells| cells.iter().map(|&cell| cell.into()).collect()),
                "{text}"
            );
        }
    }

    #[test]
    fn whatever_the_csv_crate_writes_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut cell =
                || (0..rng.usize(1..6)).map(|_| [",", "\"", "a\nb", "é", "c d"][rng.usize(..5)]).collect::<String>();
            let (row, mut writer) = (vec![cell(), cell(), cell()], csv::Writer::from_writer(Vec::new()));
            writer.write_record(&row).unwrap();
            assert_eq!(cells(',', &String::from_utf8(writer.into_inner().unwrap()).unwrap()), Some(row));
        }
    }
}
