//! One row in SQLite's encoding: a header with the type of each column, and then their values.

const NULL: u8 = 0;
const REAL: u8 = 7;
/// The numbers 0 and 1 are types of their own.
const ZERO: u8 = 8;
const ONE: u8 = 9;
const EMPTY_TEXT: usize = 13;

/// A row that is being encoded.
#[derive(Default)]
pub struct Record {
    header: Vec<u8>,
    values: Vec<u8>,
    /// NULLs at the end are left out. SQLite supplies them, as it does for a column that was added later.
    header_bytes: usize,
}

impl Record {
    /// Starts afresh, after the id. That is the row's key, and NULL in the record.
    #[inline]
    pub(super) fn begin(&mut self) {
        self.header.clear();
        self.values.clear();
        self.header.extend_from_slice(&[0, NULL]);
        self.header_bytes = self.header.len();
    }

    #[inline]
    pub(crate) fn null(&mut self) {
        self.header.push(NULL);
    }

    #[inline(always)]
    pub(crate) fn integer(&mut self, value: i64) {
        const TYPE_AND_SIZE: [(u8, u8); 8] = [(1, 1), (2, 2), (3, 3), (4, 4), (5, 6), (5, 6), (6, 8), (6, 8)];
        if value.cast_unsigned() <= 1 {
            return self.end_column(ZERO + value as u8);
        }
        let bits_without_sign = 64 - (value ^ value >> 63).leading_zeros();
        let (kind, size) = TYPE_AND_SIZE[bits_without_sign as usize / 8];
        let end = self.values.len() + usize::from(size);
        self.values.extend_from_slice(&(value << (64 - 8 * size)).to_be_bytes());
        self.values.truncate(end);
        self.end_column(kind);
    }

    /// As in a `NUMERIC` column, which holds a whole number as an integer.
    pub(crate) fn number(&mut self, value: f64) {
        debug_assert!(!value.is_nan(), "SQLite would read it as NULL");
        if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
            return self.integer(value as i64);
        }
        self.values.extend_from_slice(&value.to_be_bytes());
        self.end_column(REAL);
    }

    #[inline]
    pub(crate) fn text(&mut self, text: &str) {
        self.values.extend_from_slice(text.as_bytes());
        push_varint(&mut self.header, (EMPTY_TEXT + 2 * text.len()) as i64);
        self.header_bytes = self.header.len();
    }

    #[inline]
    fn end_column(&mut self, kind: u8) {
        self.header.push(kind);
        self.header_bytes = self.header.len();
    }

    /// The header and the values.
    #[inline]
    pub(super) fn finish(&mut self) -> [&[u8]; 2] {
        assert!(self.header_bytes < 0x80, "no table has so many columns");
        self.header[0] = self.header_bytes as u8;
        [&self.header[..self.header_bytes], &self.values]
    }
}

/// The columns of a row that has only integers and NULLs, after its id.
pub struct Integers<'p> {
    types: &'p [u8],
    values: &'p [u8],
    /// A bit for each column that is still to come, set if the file has it.
    stored: u32,
}

impl<'p> Integers<'p> {
    /// At least eight bytes must follow the record.
    #[inline(always)]
    pub(super) fn of(record: &'p [u8], stored: u32) -> Option<Self> {
        // Each type is one byte, as is the size of so short a header.
        let (header, values) = record.split_at_checked(usize::from(*record.first()?))?;
        Some(Self { types: header.get(2..)?, values, stored })
    }

    /// The next column, or `default` if the row lacks it. The outer None is for any other type.
    #[inline(always)]
    pub(crate) fn next_or(&mut self, default: Option<i64>) -> Option<Option<i64>> {
        let is_stored = self.stored & 1 != 0;
        self.stored >>= 1;
        let Some(&kind) = is_stored.then(|| self.types.split_off_first()).flatten() else {
            return Some(default);
        };
        let size = match kind {
            ZERO | ONE => return Some(Some((kind - ZERO).into())),
            NULL => return Some(None),
            1..=6 => [1, 2, 3, 4, 6, 8][usize::from(kind) - 1],
            _ => return None,
        };
        let word = i64::from_be_bytes(*self.values.first_chunk()?);
        self.values = self.values.get(size..)?;
        Some(Some(word >> (64 - 8 * size)))
    }
}

/// Seven bits a byte, high bits first; a ninth byte gives eight.
#[inline(always)]
pub(super) fn take_varint(bytes: &mut &[u8]) -> Option<i64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        value = value << 7 | i64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    Some(value << 8 | i64::from(*bytes.split_off_first()?))
}

#[inline]
pub(super) fn push_varint(bytes: &mut Vec<u8>, value: i64) {
    let value = value.cast_unsigned();
    let (leading, count, last) = match value >> 56 {
        0 => (value >> 7, (value | 1).ilog2() / 7, value as u8 & 0x7f),
        _ => (value >> 8, 8, value as u8),
    };
    (0..count).rev().for_each(|place| bytes.push((leading >> (7 * place)) as u8 | 0x80));
    bytes.push(last);
}
