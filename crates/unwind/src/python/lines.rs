//! Finds an instruction's line in a code object's table. `PyCode_Addr2Line` would, but only in its own
//! process, and it is not promised to work without the GIL.

#[derive(Clone, Copy)]
pub(super) enum LineTable {
    /// 3.9: pairs of the bytes up to a line's start, and the change of line.
    Starts,
    /// 3.10: pairs of a stretch's bytes, and its change of line.
    Lengths,
    /// From 3.11: entries of any length, whose first byte alone has the top bit.
    Locations,
}

impl LineTable {
    /// `offset` is in bytes. An instruction without a line gets that of the one before it.
    pub fn line(self, table: &[u8], first_line: u32, offset: u64) -> u32 {
        let (mut line, mut end) = (first_line, 0);
        let mut take = |bytes: u64, change: i32| {
            end += bytes;
            if end <= offset || !matches!(self, Self::Starts) {
                line = line.wrapping_add_signed(change);
            }
            end <= offset
        };
        if let Self::Locations = self {
            let mut entries = table.chunk_by(|_, next| next & 0x80 == 0);
            entries.all(|entry| take(2 * (u64::from(entry[0] & 7) + 1), change_in_location(entry)));
        } else {
            const NO_LINE: u8 = 0x80;
            table.as_chunks().0.iter().all(|&[bytes, change]| match (self, change) {
                (Self::Lengths, NO_LINE) => take(bytes.into(), 0),
                _ => take(bytes.into(), change.cast_signed().into()),
            });
        }
        line
    }
}

fn change_in_location(entry: &[u8]) -> i32 {
    match entry[0] >> 3 & 15 {
        form @ 10..=12 => i32::from(form) - 10,
        13 | 14 => {
            // Six bits a byte, lowest first, while bit 6 is set. The number's lowest bit is its sign.
            let digits = entry[1..].split_inclusive(|byte| byte & 0x40 == 0).next().unwrap_or_default();
            let number = digits.iter().rfold(0u32, |number, byte| number << 6 | u32::from(byte & 0x3f));
            (number >> 1).cast_signed() * if number & 1 == 0 { 1 } else { -1 }
        }
        _ => 0,
    }
}
