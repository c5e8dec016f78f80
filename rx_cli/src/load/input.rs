//! A file as a stream of UTF-8 whose lines all end in LF, with a progress bar and a count of its lines.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::text::printable;

const CHUNK: usize = 64 << 10;
/// Keeps an open quote or bracket from taking the rest of the file into memory.
const MAX_RECORD_MIB: usize = 64;

pub struct Source {
    path: PathBuf,
    file: File,
    /// The line of the next byte.
    line: Cell<u64>,
    /// The line at which the last record ended, and the bytes that were read since.
    record: Cell<(u64, usize)>,
    has_ended: Cell<bool>,
    is_skipping: Cell<bool>,
}

impl Source {
    /// A pipe is copied to a temporary file, since some formats are read twice.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(if path == Path::new("-") { Path::new("/dev/stdin") } else { path })
            .context("cannot open the file")?;
        if !file.metadata()?.is_file() {
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut file, &mut copy).context("cannot read the file")?;
            file = copy;
        }
        Ok(Self {
            path: path.into(),
            file,
            line: 1.into(),
            record: (1, 0).into(),
            has_ended: false.into(),
            is_skipping: false.into(),
        })
    }

    /// Reads from the start.
    pub fn input(&self) -> Result<Input<'_>> {
        (&self.file).rewind()?;
        self.line.set(1);
        self.has_ended.set(false);
        self.end_record();
        let bar = ProgressBar::new(self.file.metadata()?.len())
            .with_style(ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?)
            .with_message(printable(self.path.as_os_str().as_encoded_bytes()))
            .with_finish(ProgressFinish::AndClear);
        let text = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bar.wrap_read(&self.file));
        Ok(Input { source: self, text: Box::new(text), buffer: Vec::new(), taken: 0, last: b'\n' })
    }

    /// The first that is no space.
    pub fn first_byte(&self) -> Result<Option<u8>> {
        let first = self.input()?.bytes().find(|byte| !byte.as_ref().is_ok_and(u8::is_ascii_whitespace));
        first.transpose().context("cannot read the file")
    }

    pub fn has_ending(&self, endings: &[&str]) -> bool {
        self.path.extension().is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
    }

    pub fn line(&self) -> u64 {
        self.line.get()
    }

    /// Whether a reader has asked for more than there is.
    pub fn has_ended(&self) -> bool {
        self.has_ended.get()
    }

    /// Runs `skip`, which keeps nothing of what it reads, and so has no limit.
    pub fn skipping<T>(&self, skip: impl FnOnce() -> T) -> T {
        self.is_skipping.set(true);
        let outcome = skip();
        self.is_skipping.set(false);
        self.end_record();
        outcome
    }

    pub fn end_record(&self) {
        self.record.set((self.line(), 0));
    }
}

pub struct Input<'a> {
    source: &'a Source,
    text: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    taken: usize,
    /// The last byte as the file has it.
    last: u8,
}

impl Input<'_> {
    fn refill(&mut self) -> io::Result<()> {
        let (line, bytes) = self.source.record.get();
        if bytes > MAX_RECORD_MIB << 20 && !self.source.is_skipping.get() {
            let problem =
                format!("a record near line {line} has not ended after {MAX_RECORD_MIB} MiB, as with an open quote");
            return Err(io::Error::other(problem));
        }
        self.taken = 0;
        self.buffer.clear();
        if self.text.by_ref().take(CHUNK as u64).read_to_end(&mut self.buffer)? == 0 {
            self.source.has_ended.set(self.last == b'\n');
            self.buffer.extend((self.last != b'\n').then_some(b'\n'));
        }
        self.source.record.set((line, bytes + self.buffer.len()));
        self.buffer.retain_mut(|byte| {
            let before = std::mem::replace(&mut self.last, *byte);
            *byte = if *byte == b'\r' { b'\n' } else { *byte };
            (before, self.last) != (b'\r', b'\n')
        });
        Ok(())
    }
}

impl BufRead for Input<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.taken == self.buffer.len() && !self.source.has_ended() {
            self.refill()?;
        }
        Ok(&self.buffer[self.taken..])
    }

    fn consume(&mut self, count: usize) {
        let ends = self.buffer[self.taken..][..count].iter().filter(|&&byte| byte == b'\n').count();
        self.source.line.set(self.source.line() + ends as u64);
        self.taken += count;
    }
}

impl Read for Input<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(into)?;
        self.consume(count);
        Ok(count)
    }
}
