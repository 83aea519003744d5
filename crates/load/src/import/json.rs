//! Walks a JSON file of any size. The outer objects and lists are entered here, and serde_json reads each
//! value inside them from a buffer, which is several times faster than from a stream.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use rtl_store::text_from_bytes;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, Visitor};

use super::input;

/// The most that one event, or other value that is read whole, may take.
const MAX_VALUE_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 128;

/// The error at the end of a file that stops in the middle of its JSON.
#[derive(Debug)]
pub struct CutOff;

impl fmt::Display for CutOff {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("it is cut off")
    }
}

pub struct Json<R> {
    input: R,
    /// From `at` on, it holds the longest possible value, or the rest of the file.
    buffer: Vec<u8>,
    at: usize,
    /// The bytes before the buffer.
    passed: u64,
    has_ended: bool,
    depth: usize,
}

impl<R: Read> Json<R> {
    pub fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), at: 0, passed: 0, has_ended: false, depth: 0 }
    }

    /// The first byte of what comes next.
    pub fn peek(&mut self) -> Result<u8> {
        loop {
            self.at = self.buffer.len() - self.buffer[self.at..].trim_ascii_start().len();
            if self.has_ended || self.buffer.len() - self.at >= MAX_VALUE_BYTES {
                return self.buffer.get(self.at).copied().context(CutOff);
            }
            self.refill()?;
        }
    }

    fn refill(&mut self) -> Result<()> {
        self.buffer.drain(..self.at);
        self.passed += std::mem::take(&mut self.at) as u64;
        let wanted = 2 * MAX_VALUE_BYTES - self.buffer.len();
        self.buffer.reserve_exact(wanted);
        self.has_ended = match self.input.by_ref().take(wanted as u64).read_to_end(&mut self.buffer) {
            Err(error) if input::is_cut_off(&error) => true,
            read => read? < wanted,
        };
        if self.has_ended {
            // A crash may leave a file's last blocks as zeros.
            self.buffer.truncate(self.buffer.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        }
        Ok(())
    }

    /// Reads the next value whole.
    pub fn value<'a, T: Deserialize<'a>>(&'a mut self) -> Result<T> {
        self.peek()?;
        let window = &self.buffer[self.at..self.buffer.len().min(self.at + MAX_VALUE_BYTES)];
        let mut values = serde_json::Deserializer::from_slice(window).into_iter();
        let position = self.passed + self.at as u64;
        match values.next().context(CutOff)? {
            Ok(value) => {
                self.at += values.byte_offset();
                Ok(value)
            }
            Err(error) if error.is_eof() && window.len() < MAX_VALUE_BYTES => bail!(CutOff),
            Err(error) if error.is_eof() => {
                bail!("the value at byte {position} is longer than the limit, {} MiB", MAX_VALUE_BYTES >> 20)
            }
            Err(error) => Err(error).with_context(|| format!("the value at byte {position} is damaged")),
        }
    }

    /// `member` must read or skip the value of each key.
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.container(*b"{}", |json| {
            let key: String = json.value()?;
            json.expect(b':')?;
            member(json, &key)
        })
    }

    /// `element` must read or skip each one.
    pub fn list(&mut self, element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.container(*b"[]", element)
    }

    /// Passes over a value of any size.
    pub fn skip(&mut self) -> Result<()> {
        match self.peek()? {
            b'{' => self.object(|json, _| json.skip()),
            // What a list holds is small, however many there are.
            b'[' => self.list(|json| if json.peek()? == b'[' { json.skip() } else { json.skip_whole() }),
            _ => self.skip_whole(),
        }
    }

    /// Passes over a value that is within the limit; on an error, over nothing.
    pub fn skip_whole(&mut self) -> Result<()> {
        self.value::<IgnoredAny>().map(drop)
    }

    /// After a damaged object in a list, goes to the last comma before the next one whose first key is
    /// `key`. False if there is none.
    pub fn recover(&mut self, key: &str) -> bool {
        let (rest, key) = (&self.buffer[self.at..], format!("\"{key}\""));
        let comma = memchr::memmem::find_iter(rest, key.as_bytes()).find_map(|at| {
            let before = rest[..at].trim_ascii_end().strip_suffix(b"{")?;
            before.trim_ascii_end().strip_suffix(b",").map(<[u8]>::len)
        });
        comma.inspect(|comma| self.at += comma).is_some()
    }

    /// Some versions of PyTorch leave a comma before the end.
    fn container(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        self.depth += 1;
        ensure!(self.depth <= MAX_DEPTH, "its JSON is nested deeper than the limit, {MAX_DEPTH} levels");
        while self.peek()? != close {
            item(self)?;
            if self.peek()? != close {
                self.expect(b',')?;
            }
        }
        self.depth -= 1;
        self.expect(close)
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
        let (found, position) = (self.peek()?, self.passed + self.at as u64);
        if found != wanted {
            let [found, wanted] = [found, wanted].map(std::ascii::escape_default);
            bail!("its JSON has `{found}` at byte {position}, where `{wanted}` belongs");
        }
        self.at += 1;
        Ok(())
    }
}

/// Turns the end of a file that is cut off into true.
pub fn was_cut_off(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(error) if error.is::<CutOff>() => Ok(true),
        outcome => outcome.map(|()| false),
    }
}

/// A string that may hold control characters, or bytes that are not UTF-8, as tools write them.
#[derive(Default)]
pub struct Text<'a>(pub Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(TextVisitor)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text<'de>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(Text(text_from_bytes(bytes)))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(Text(text_from_bytes(bytes).into_owned().into()))
    }
}
