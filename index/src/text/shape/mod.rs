//! A message's **shape**: its words, with one `<*>` for each value or list of values.
//!
//! A template keeps the punctuation of an address and the words of a path, so one statement of a program has many. Its
//! shape is worked out from the template alone, and so once for all the rows that share one. Only words that vary with
//! no sign of it, such as users' names, still keep shapes apart.

mod piece;
mod values;

pub use self::piece::{ANY_WORD, Piece, PieceKind, VARIABLE, pieces};
use self::piece::{starts_unspaced_character, unspaced_length};
use super::marker::MIXED;
use super::template::{VariableToken, cut};

/// A shape ends with the piece that passes this size. What comes later seldom tells two kinds of message apart.
const MAX_SHAPE_BYTES: usize = 768;
/// Of a stack trace, the lines that name the error are kept, and the indented frames are not.
const MAX_LINES: usize = 3;

/// Makes shapes, and keeps its buffers from one to the next.
#[derive(Default)]
pub struct Shaper {
    template: Vec<u8>,
    variables: Vec<u8>,
    shape: Vec<u8>,
    /// The template that `shape` was made from. Neighbouring rows often share one.
    shaped: Vec<u8>,
}

impl Shaper {
    /// The shape of a message. It is UTF-8, whatever the message is.
    pub fn shape(&mut self, text: &[u8]) -> &[u8] {
        let mut tokens = Vec::new();
        self.template.clear();
        self.variables.clear();
        cut(text, &mut self.template, &mut self.variables, &mut tokens);
        if may_hide_words(&self.template) && has_unspaced_words(text) {
            self.template = with_hidden_words(&self.template, &tokens);
        }
        if self.template != self.shaped {
            self.shape.clear();
            write_shape(&self.template, &mut self.shape);
            std::mem::swap(&mut self.template, &mut self.shaped);
        }
        &self.shape
    }
}

/// Whether a template has a variable in which words can hide. Its messages then have one shape, unless they
/// [have unspaced words](has_unspaced_words).
pub fn may_hide_words(template: &[u8]) -> bool {
    template.contains(&MIXED)
}

/// In Chinese or Japanese no space comes between a number and a word, so a whole clause is one variable of a template.
pub fn has_unspaced_words(text: &[u8]) -> bool {
    !text.is_ascii() && text.iter().any(|&byte| starts_unspaced_character(byte))
}

fn with_hidden_words(template: &[u8], tokens: &[VariableToken<'_>]) -> Vec<u8> {
    let mut mixed =
        tokens.iter().filter_map(|token| if let VariableToken::Mixed(it) = token { Some(*it) } else { None });
    let mut out = Vec::new();
    for &byte in template {
        let Some(mut token) = (byte == MIXED).then(|| mixed.next()).flatten() else {
            out.push(byte);
            continue;
        };
        while !token.is_empty() {
            let length = unspaced_length(token);
            out.extend_from_slice(if length == 0 { &[MIXED] } else { &token[..length] });
            token = &token[length.max(1)..];
        }
    }
    out
}

/// Whether a shape is the pattern, with any word or variable for each `<_>`.
pub fn fits(shape: &[u8], pattern: &[u8]) -> bool {
    let mut own = pieces(shape);
    let is_like = |wanted: Piece<'_>, piece: Piece<'_>| match wanted.kind {
        PieceKind::AnyWord => piece.kind != PieceKind::Sign,
        _ => wanted.text == piece.text,
    };
    pieces(pattern).all(|wanted| own.next().is_some_and(|piece| is_like(wanted, piece))) && own.next().is_none()
}

fn write_shape(template: &[u8], out: &mut Vec<u8>) {
    let is_frame = |line: &&[u8]| line.first().is_none_or(u8::is_ascii_whitespace);
    let lines = template.trim_ascii_start().split(|&byte| byte == b'\n').filter(|line| !is_frame(line));
    for line in lines.take(MAX_LINES) {
        let room = MAX_SHAPE_BYTES.saturating_sub(out.len());
        for (position, piece) in mask(line, room).into_iter().enumerate() {
            out.extend((!out.is_empty() && (piece.is_spaced || position == 0)).then_some(b' '));
            out.extend_from_slice(piece.text);
        }
    }
}

/// The first pieces of one line, about `room` bytes of them, with a variable in place of each value.
fn mask(line: &[u8], room: usize) -> Vec<Piece<'_>> {
    let (mut rest, mut kept, mut bytes) = (pieces(line).peekable(), Vec::<Piece<'_>>::new(), 0);
    while let Some(mut piece) = rest.next().filter(|_| bytes < room) {
        let follows_variable = matches!(kept[..], [.., last] if last.kind == PieceKind::Variable);
        let is_value = match piece.kind {
            PieceKind::Sign => is_placeholder(piece, &kept, rest.peek()),
            PieceKind::Variable | PieceKind::AnyWord => true,
            PieceKind::Word if values::is_path(piece.text) => {
                // The scheme of a URL, or the drive of a path.
                if let [.., scheme, Piece { text: b":", is_spaced: false, .. }] = kept[..]
                    && !piece.is_spaced
                    && (piece.text.starts_with(b"//") || piece.text.starts_with(b"\\"))
                    && scheme.kind == PieceKind::Word
                {
                    kept.truncate(kept.len() - 2);
                    piece.is_spaced = scheme.is_spaced;
                }
                skip_rest_of_path(&mut rest);
                true
            }
            PieceKind::Word if is_user_agent(piece, &kept) => {
                while rest.next_if(|next| next.text != b"\"").is_some() {}
                true
            }
            PieceKind::Word => {
                values::is_value(piece.text)
                    || (follows_variable && values::ends_number(piece.text))
                    || is_within_date(piece, rest.clone())
                    || is_within_address(piece, &kept, rest.peek())
            }
        };
        if is_value {
            piece = Piece { text: VARIABLE.as_bytes(), kind: PieceKind::Variable, ..piece };
            let is_key = rest.peek().is_some_and(|next| next.text == b"=");
            if let Some(length) = list_before(&kept).filter(|_| !is_key) {
                bytes -= kept.drain(length..).map(|separator| separator.text.len() + 1).sum::<usize>();
                continue;
            }
        }
        bytes += piece.text.len() + 1;
        kept.push(piece);
    }
    kept
}

/// If the pieces end in a variable, and perhaps the separators of a list or an address: how many go up to that variable.
fn list_before(kept: &[Piece<'_>]) -> Option<usize> {
    let is_separator = |piece: &&Piece<'_>| matches!(piece.text, b"," | b":" | b"|" | b"/");
    let length = kept.len() - kept.iter().rev().take(2).take_while(is_separator).count();
    (kept[..length].last()?.kind == PieceKind::Variable).then_some(length)
}

/// Passes a URL's port and parameters, but not the colon or the comma that ends it.
fn skip_rest_of_path<'a>(rest: &mut (impl Iterator<Item = Piece<'a>> + Clone)) {
    loop {
        let mut ahead = rest.clone().take_while(|next| !next.is_spaced);
        match ahead.next() {
            Some(next) if next.kind == PieceKind::Word || next.text == b"=" => rest.next(),
            Some(next) if next.text == b":" && ahead.next().is_some() => rest.next(),
            _ => return,
        };
    }
}

/// A `-` in place of a value, or the path `/`.
fn is_placeholder(sign: Piece<'_>, kept: &[Piece<'_>], next: Option<&Piece<'_>>) -> bool {
    let before = kept.last().map_or(&[][..], |last| last.text);
    let is_quoted = before == b"\"" && !sign.is_spaced && next.is_some_and(|next| next.text == b"\"");
    let is_in_list = before == VARIABLE.as_bytes() && next.is_none_or(|next| matches!(next.text, b"\"" | b"-" | b"["));
    match sign.text {
        b"-" => is_quoted || is_in_list || before == b"=",
        b"/" => is_quoted || before == b"=" || next.is_some_and(|next| next.text.starts_with(b"HTTP/")),
        _ => false,
    }
}

/// As in `"Mozilla/5.0 (X11; Linux)"`.
fn is_user_agent(word: Piece<'_>, kept: &[Piece<'_>]) -> bool {
    matches!(kept, [.., Piece { text: b"\"", .. }] if !word.is_spaced)
        && word.text.contains(&b'/')
        && values::is_value(word.text)
}

fn is_within_date<'a>(word: Piece<'_>, rest: impl Iterator<Item = Piece<'a>>) -> bool {
    let follows = |next: Piece<'_>| values::is_value(next.text) || values::is_calendar_word(next.text);
    values::is_calendar_word(word.text) && rest.take(2).find(|next| next.text != b",").is_some_and(follows)
}

/// A group of a MAC or IPv6 address that happens to have no digit.
fn is_within_address(word: Piece<'_>, kept: &[Piece<'_>], next: Option<&Piece<'_>>) -> bool {
    let is_colon = |piece: &Piece<'_>| piece.text == b":" && !piece.is_spaced;
    matches!(word.text.len(), 2 | 4)
        && values::is_hex(word.text)
        && (next.is_some_and(is_colon) || (!word.is_spaced && kept.last().is_some_and(is_colon)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(text: impl AsRef<[u8]>) -> String {
        String::from_utf8(Shaper::default().shape(text.as_ref()).to_vec()).unwrap()
    }

    #[test]
    fn each_value_or_list_of_values_is_one_variable() {
        for (text, wanted) in [
            ("took 15 ms on 10.0.0.7:8080.", "took <*> ms on <*>."),
            ("can't read  /var/lib/app/state: gone", "can't read <*>: gone"),
            ("GET https://shop.example.com:8443/cart?user=ann&x=y, again", "GET <*>, again"),
            (r"open C:\Users\ann\a.txt (I/O)", "open <*> (I/O)"),
            ("drop b_1, b_2, b_3 of 1.5 MB", "drop <*> of <*>"),
            ("at Mon Mar 2 10:00:00 PST 2026 May fail", "at <*> May fail"),
            ("mail to ann@example.org via db.example.com", "mail to <*> via <*>"),
            ("link aa:0b:cc:dd:1e:ff up, tag deadbeef", "link <*> up, tag <*>"),
            (r#"200 "Mozilla/5.0 (X11; Linux) Gecko" a=1 b2=2"#, r#"<*> "<*>" a=<*> <*>=<*>"#),
            (r#"10.0.0.7 - - [1/Jan] "GET / HTTP/1.1" 304 - "-" - ok"#, r#"<*> [<*>] "GET <*>" <*> "<*>" - ok"#),
            ("order service 订单123支付失败", "order service 订单<*>支付失败"),
            ("order.created", "order.created"),
            ("boom\njava.io.IOException: full\n\tat a.B.c(B.java:1)\n", "boom java.io.IOException: full"),
            ("用户123登录失败", "用户<*>登录失败"),
            ("", ""),
        ] {
            assert_eq!(shape(text), wanted);
        }
    }

    #[test]
    fn any_bytes_give_a_short_shape_that_fits_itself() {
        let parts: Vec<&[u8]> =
            b"a| |7|<|>|*|_|'|.|/|:|\n|\"|=|\xe4|\xb8\xad|\xff|\xc3\xa9|Mon|,".split(|&it| it == b'|').collect();
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..20_000).map(|round| if round % 100 == 0 { 5000 } else { round % 12 }) {
            let own = shape((0..length).flat_map(|_| parts[random.usize(..parts.len())]).copied().collect::<Vec<_>>());
            assert!(own.len() < 2 * MAX_SHAPE_BYTES && fits(own.as_bytes(), own.as_bytes()), "{own}");
        }
    }

    #[test]
    fn only_the_other_placeholder_takes_a_word() {
        assert!(fits(b"user ann left", b"user <_> left") && fits(b"user <*> left", b"user <_>  left"));
        assert!(!fits(b"user ann left", b"user <*> left") && !fits(b"user ann lee left", b"user <_> left"));
        assert!(!fits(b"user : left", b"user <_> left") && !fits(b"user ann left us", b"user <_> left"));
    }
}
