//! Appends JSON piece by piece, for documents too large to build as values.

pub trait Json {
    /// Adds punctuation and keys as they stand.
    fn raw(&mut self, json: &str) -> &mut Self;
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self;
    fn text(&mut self, text: &str) -> &mut Self;
}

impl Json for Vec<u8> {
    #[inline]
    fn raw(&mut self, json: &str) -> &mut Self {
        self.extend_from_slice(json.as_bytes());
        self
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    fn text(&mut self, text: &str) -> &mut Self {
        // With no early exit this is vectorised, and kernel names run to kilobytes.
        if !text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
            return self.raw("\"").raw(text).raw("\"");
        }
        serde_json::to_writer(&mut *self, text).expect("a vector takes any write");
        if text.ends_with('\\') {
            // Perfetto 52 takes the end of `"a\\"` for an escaped quote, and refuses the whole file.
            self.truncate(self.len() - r#"\\""#.len());
            self.raw(r#"\u005c""#);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_reads_back() {
        for text in ["", "plain é", "\"", "a\\", "\\\\", "\\\"", "\n\0\x1b"] {
            assert_eq!(serde_json::from_slice::<String>(Vec::new().text(text)).unwrap(), text);
        }
    }
}
