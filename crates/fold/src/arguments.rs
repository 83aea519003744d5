//! Spells out a call's arguments, which the traced process recorded as raw words.

use std::fmt::Write;

use rtl_store::text_from_bytes;

/// Fills in `template`, as `rtl_journal::record::Function` describes it.
pub(crate) fn format(template: &str, mut arguments: &[u8], out: &mut String) {
    out.clear();
    let mut rest = template;
    while let Some((text, (field, after))) =
        rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)))
    {
        out.push_str(text);
        rest = after;
        if field == "s" {
            out.push_str(&text_from_bytes(std::mem::take(&mut arguments)));
            continue;
        }
        let Some((&word, others)) = arguments.split_first_chunk() else { continue };
        arguments = others;
        let word = u64::from_le_bytes(word);
        let _ = match (field, field.split('|').nth(word as usize)) {
            _ if field.starts_with('?') && word == u64::MAX => Ok(()),
            _ if field.starts_with('?') => write!(out, ", {}={word}", &field[1..]),
            ("x", _) => write!(out, "{word:#x}"),
            ("u", _) => write!(out, "{word}"),
            ("d", _) | (_, None | Some("")) => write!(out, "{}", word.cast_signed()),
            (_, Some(name)) => out.write_str(name),
        };
    }
    out.push_str(rest);
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_field_takes_a_word_and_text_takes_the_rest() {
        let words = [255, 7, u64::MAX, 1, 9].map(u64::to_le_bytes);
        let mut text = String::new();
        super::format(
            "p={x} n={u} d={d} a={in|out} b={in|out} f={s}.",
            &[words.as_flattened(), b"k"].concat(),
            &mut text,
        );
        assert_eq!(text, "p=0xff n=7 d=-1 a=out b=9 f=k.");
    }
}
