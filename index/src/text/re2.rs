//! ClickHouse's regular expressions are RE2's, which differ in small ways from those of the `regex` crate.

/// Rewrites an RE2 pattern so that the `regex` crate reads it alike: `.` matches a newline, `\d`, `\w`, `\s` and `\b`
/// are ASCII, `\Q…\E` quotes, a `{` that opens no repetition is literal, and a class has no nesting or set operators.
///
/// A pattern that is not UTF-8 is matched byte by byte.
pub(super) fn regex_syntax_of(pattern: &[u8]) -> String {
    str::from_utf8(pattern).map(rewrite).unwrap_or_else(|_| {
        let rewritten = rewrite(&pattern.iter().copied().map(char::from).collect::<String>());
        let spell = |byte: char| if byte.is_ascii() { byte.into() } else { format!(r"\x{:02x}", u32::from(byte)) };
        std::iter::once("(?-u)".into()).chain(rewritten.chars().map(spell)).collect::<String>()
    })
}

fn rewrite(pattern: &str) -> String {
    let mut out = String::from("(?s)");
    let mut rest = pattern;
    // Where the open class's first member is: a `]` there is literal.
    let mut class_start: Option<usize> = None;
    while let Some(character) = rest.chars().next() {
        let position = pattern.len() - rest.len();
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let mut taken = character.len_utf8();
        match (character, class_start) {
            ('\\', _) => {
                let escaped = rest[1..].chars().next();
                taken += escaped.map_or(0, char::len_utf8);
                match escaped {
                    Some('d') => out.push_str("[0-9]"),
                    Some('D') => out.push_str("[^0-9]"),
                    Some('w') => out.push_str("[0-9A-Za-z_]"),
                    Some('W') => out.push_str("[^0-9A-Za-z_]"),
                    Some('s') => out.push_str(r"[\t\n\f\r ]"),
                    Some('S') => out.push_str(r"[^\t\n\f\r ]"),
                    Some('b') => out.push_str(r"(?-u:\b)"),
                    Some('B') => out.push_str(r"(?-u:\B)"),
                    Some(literal @ ('<' | '>' | '\u{80}'..)) => out.push(literal),
                    Some('Q') => {
                        taken = through(r"\E");
                        let quoted = &rest[2..taken];
                        out.push_str(&regex::escape(quoted.strip_suffix(r"\E").unwrap_or(quoted)));
                    }
                    Some('p' | 'P' | 'x') if rest[2..].starts_with('{') => {
                        taken = through("}");
                        out.push_str(&rest[..taken]);
                    }
                    _ => out.push_str(&rest[..taken]),
                }
            }
            ('[', None) => {
                class_start = Some(position + 1 + usize::from(rest[1..].starts_with('^')));
                out.push('[');
            }
            ('[', Some(_)) if rest[1..].starts_with(':') && rest.contains(":]") => {
                taken = through(":]");
                out.push_str(&rest[..taken]);
            }
            (']', Some(start)) if position > start => {
                class_start = None;
                out.push(']');
            }
            ('[' | ']' | '&' | '~', Some(_)) => out.extend(['\\', character]),
            ('{', None) if !opens_repetition(&rest[1..]) => out.push_str(r"\{"),
            _ => out.push(character),
        }
        rest = &rest[taken..];
    }
    out
}

/// Whether the text goes on as `n}`, `n,}` or `n,m}`.
fn opens_repetition(text: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    let rest = text.trim_start_matches(is_digit);
    rest.len() < text.len() && rest.strip_prefix(',').unwrap_or(rest).trim_start_matches(is_digit).starts_with('}')
}

#[cfg(test)]
mod tests {
    use crate::Pattern;

    #[test]
    fn patterns_match_as_in_re2() {
        for (pattern, text, matches) in [
            ("a.b", "a\nb", true),
            (r"^\w$", "é", false),
            (r"\d", "٣", false),
            (r"[\d,]{3}", "1,2", true),
            (r"\ba", "éa", true),
            (r#"{"a":\d{2,}}"#, r#"{"a":12}"#, true),
            (r"^[][]+$", "[]", true),
            (r"^[a&&b]$", "&", true),
            (r"[[:upper:]]\p{Greek}", "Aλ", true),
            (r"\Qa.b\E$", "axb", false),
            (r"\<a\>", "<a>", true),
        ] {
            assert_eq!(Pattern::regex(pattern).unwrap().matches(text.as_bytes()), matches, "{pattern} on {text}");
        }
    }
}
