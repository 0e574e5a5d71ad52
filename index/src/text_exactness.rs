//! Templates, stored variables and the token index agree with a plain test of the text, whatever bytes it has.

use fastrand::Rng;

use crate::template::{Layout, PackedFields, RowFields, Template};
use crate::{
    ColumnId, ColumnTest, Comparison, Condition, Domain, Leaf, Literal, Node, Pattern, Predicate, RowBounds, RunTerms,
    Scalar, Section, TermIndex, TermIndexBuilder, VariableTokens, Verdict, template, tokens,
};

const WORDS: &[u8] = b"disk K s 7 007 4123 x7k2 beef BEEF1 0x 0x1f 1234567890123456789 10.0.0.7 255.1.01.9";
const STRAY_BYTES: &[u8] = b"\xf8 \xf9 \xfb \xfc \xfe \xff \xc3 \xa9 \xe2\x84 \xed\xa0\x80 \0";
const WIDE: &str = "é É \u{17f} \u{212a} 😀 ‘ → 连接 Ошибка мс µ \u{301}";
const IDS: &[u8] = b"12345678-beef-4123-a71b-0123456789ab ABCDEFAB-0000-4123-BEEF-0123456789AB \
    dGhlIHF1aWNr+disk/IGJyb3duIGZveCBqdW1wcw9/beef+K3zQ== eyJhbGciOiJ-disk_IUzI1NiIsInR5cCI6IkpXVCJ9";
const SEPARATORS: &[u8] = b"    --./+_=\n";

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn any_text(random: &mut Rng) -> Vec<u8> {
    let mut text = Vec::new();
    for _ in 0..random.usize(..6) {
        let kind = pick(random, &[WORDS, WORDS, WORDS, STRAY_BYTES, WIDE.as_bytes(), IDS]);
        let piece = pick(random, &kind.split(|&byte| byte == b' ').collect::<Vec<_>>());
        text.extend(piece.repeat(if random.u8(..30) == 0 { 70 } else { 1 }));
        text.extend((random.u8(..4) > 0).then(|| pick(random, SEPARATORS)));
    }
    text
}

/// Made from the text, so that it matches that or nearly does.
fn test_near(text: &[u8], random: &mut Rng) -> ColumnTest {
    let start = random.usize(..=text.len()) * usize::from(random.u8(..3) > 0);
    let mut piece: Vec<_> = text[start..].iter().copied().take(pick(random, &[1, 2, 3, 6, 12, 36, 90])).collect();
    let mut token = pick(random, &tokens(text).chain([&b"4123"[..]]).collect::<Vec<_>>()).to_vec();
    if random.u8(..4) == 0 {
        (piece, token) = (piece.to_ascii_uppercase(), token.to_ascii_lowercase());
    }
    let pattern = match random.u8(..10) {
        7.. => Pattern::words(&phrase_near(text, random)).map(|mut patterns| patterns.remove(patterns.len() - 1)),
        0 => return ColumnTest::Compare(Comparison::Equal, Literal::Bytes(text.to_vec())),
        1 => return ColumnTest::In(vec![Literal::Bytes(text.to_vec()), Literal::Bytes(piece)]),
        2 | 3 => Pattern::token(token, random.bool()),
        4 => {
            let before = pick(random, &["", "(?i)", "(^|[ .-])", r"\b", "(?i)(^|[ .-])"]);
            let after = pick(random, &["", "($|[ .-])", ".", r"\b"]);
            Pattern::regex([before.as_bytes(), br"\Q", &piece, br"\E", after.as_bytes()].concat())
        }
        _ => {
            let [before, after] = [(); 2].map(|()| pick(random, &["", "%", "%", "%_"]).as_bytes());
            Pattern::like([before, &piece, after].concat(), random.bool())
        }
    };
    ColumnTest::Text(pattern.unwrap())
}

/// Some characters of the text, mostly from the start of one word to the end of another, and perhaps with a wildcard.
fn phrase_near(text: &[u8], random: &mut Rng) -> String {
    let characters: Vec<_> = String::from_utf8_lossy(text).chars().collect();
    let kind = |at: usize| characters.get(at).map(|own| (own.is_ascii(), own.is_alphanumeric()));
    let cuts: Vec<_> =
        (0..=characters.len()).filter(|&at| at == 0 || kind(at) != kind(at - 1) || random.u8(..20) == 0).collect();
    let first = random.usize(..cuts.len());
    let mut phrase = characters[cuts[first]..cuts[(first + pick(random, &[1, 1, 3, 7])).min(cuts.len() - 1)]].to_vec();
    phrase.truncate(80);
    if !phrase.is_empty() && random.u8(..4) == 0 {
        let at = random.usize(..phrase.len());
        phrase[at] = '*';
    }
    let phrase = String::from_iter(phrase);
    if random.bool() { phrase.to_lowercase() } else { phrase }
}

fn with_leaf(test: &ColumnTest, check: impl FnOnce(&Leaf)) {
    let condition = Condition::bind(&Predicate::Column(ColumnId(1), test.clone()), &|_| Some(Domain::Bytes)).unwrap();
    let [Node::Leaf(leaf)] = condition.nodes() else { panic!("one test is one leaf") };
    check(leaf);
}

/// The text with some of its digits changed, so that it mostly keeps its template.
fn variant_of(text: &[u8], random: &mut Rng) -> Vec<u8> {
    let (one_in, digits) = (pick(random, &[2, 10, 40]), pick(random, &[&b"01"[..], b"0123456789"]));
    text.iter()
        .map(|&byte| if byte.is_ascii_digit() && random.u8(..one_in) == 0 { pick(random, digits) } else { byte })
        .collect()
}

fn cut(text: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut template, mut variables) = (Vec::new(), Vec::new());
    template::cut(text, &mut template, &mut variables, &mut Vec::new());
    (template, variables)
}

/// Checks all that is said of one stored text, and returns the verdict on it.
fn check(leaf: &Leaf, text: &[u8], template: Template<'_>, fields: &[u8], case: &dyn Fn() -> String) -> Verdict {
    let (row, mut back) = (RowFields::of(fields), Vec::new());
    let packed = PackedFields { bytes: row.packed, first_bit: 0 };
    template.fill(packed, row.loose, &mut back).unwrap();
    assert_eq!(back, text);
    assert_eq!(template.row_size(), Ok((row.bits as u32, !row.loose.is_empty())));
    assert_eq!(fields.is_empty(), !template::has_variables(template.text));
    let has_tokens = leaf.stored_tokens().all(|token| {
        let places = token.places_in(template).unwrap();
        let is_loose = token.forms_held(places.loose_forms(), row.loose, &[0, row.loose.len() as u32])[1] != 0;
        !places.is_nowhere() && (places.is_in(packed) || is_loose)
    });
    let (passes, verdict) = (leaf.passes(Some(Scalar::Bytes(text))), leaf.on_template(template.text));
    assert!(has_tokens || !passes, "{}", case());
    assert_ne!(verdict, if passes { Verdict::Disqualified } else { Verdict::Qualified }, "{}", case());
    if has_tokens { verdict } else { Verdict::Disqualified }
}

/// `GRAINLOG_SEEDS=2000` runs many more.
fn seeds() -> impl Iterator<Item = Rng> {
    (0..std::env::var("GRAINLOG_SEEDS").map_or(24, |seeds| seeds.parse().unwrap())).map(Rng::with_seed)
}

#[test]
fn a_template_and_its_fields_say_only_what_is_true_of_the_text() {
    let (mut verdicts, mut packed) = ([0; 3], 0);
    for random in &mut seeds().flat_map(|mut random| (0..20).map(move |_| random.fork())).collect::<Vec<_>>() {
        let first = any_text(random);
        let mut texts: Vec<_> = (0..random.usize(1..8)).map(|_| variant_of(&first, random)).collect();
        let (template, cuts) = (cut(&texts[0]).0, texts.iter().map(|text| cut(text)).collect::<Vec<_>>());
        let rows = pick(random, &[5, 1000]);
        let alike: Vec<_> = cuts.iter().filter(|cut| cut.0 == template).map(|cut| (&cut.1[..], rows)).collect();
        let layout = Layout::choose(&template, alike.into_iter());
        texts.extend([variant_of(&first, random), any_text(random)]);
        let test = test_near(&texts[random.usize(..texts.len())], random);
        with_leaf(&test, |leaf| {
            for text in &texts {
                let case = || format!("{test:?} on {}", text.escape_ascii());
                let ((own, variables), mut loose, mut fields) = (cut(text), Vec::new(), Vec::new());
                RowFields::put_loose(&variables, &mut loose);
                verdicts[check(leaf, text, Template { text: &own, fields: &[] }, &loose, &case) as usize] += 1;
                if let Some(layout) =
                    layout.as_ref().filter(|layout| own == template && layout.pack(&variables, &mut fields))
                {
                    check(leaf, text, layout.template(), &fields, &case);
                    packed += 1;
                }
            }
        });
    }
    assert!(verdicts.iter().all(|&count| count > 100) && packed > 500, "{verdicts:?} {packed}");
}

/// With one text in each granule.
struct Index {
    terms: Vec<u8>,
    variables: Vec<u8>,
    granules: usize,
}

impl Index {
    fn new(texts: &[Vec<u8>], max_memory: usize) -> Self {
        let (mut builder, mut tokens) = (TermIndexBuilder::new(max_memory), VariableTokens::default());
        for (value, text) in texts.iter().enumerate() {
            let (mut cut, mut own) = (Vec::new(), Vec::new());
            template::cut(text, &mut cut, &mut Vec::new(), &mut own);
            own.into_iter().for_each(|token| builder.note_variable(token, &mut tokens));
            tokens.end_value();
            let terms = builder.terms_of(&cut);
            builder.add_template(&terms, 1);
            builder.add_variables(&tokens, value, 1);
            builder.end_granule();
        }
        Self {
            variables: builder.end_run().finish_automatic(100 * texts.len()),
            // Every other index has a word list.
            terms: builder.finish_with(texts.len() % 2 * 1000).unwrap(),
            granules: texts.len(),
        }
    }

    fn bounds(&self, leaf: &Leaf) -> Vec<RowBounds> {
        let (mut bounds, variables) = (vec![RowBounds::unknown(1); self.granules], Section::whole(&self.variables));
        if let Some(matches) = &TermIndex::open(Section::whole(&self.terms)).unwrap().search(leaf).unwrap() {
            RunTerms { matches, first_granule: 0, variables: Some(variables) }.tighten(&mut bounds).unwrap();
        }
        if let Some(probes) = leaf.variable_probes() {
            let hits = crate::skip::probe_bloom(variables, probes, u64::MAX).unwrap();
            bounds.iter_mut().zip(0..).for_each(|(bounds, granule)| bounds.at_most &= (hits >> granule & 1) as u32);
        }
        bounds
    }

    /// The granules that a search must read.
    fn left_by(&self, test: ColumnTest) -> Vec<usize> {
        let mut left = Vec::new();
        with_leaf(&test, |leaf| left.extend((0..).zip(self.bounds(leaf)).filter(|(_, bounds)| bounds.at_most > 0)));
        left.into_iter().map(|(granule, _)| granule).collect()
    }
}

#[test]
fn the_token_index_bounds_every_search_even_with_its_dictionary_full() {
    let mut ruled_out = 0;
    for (mut random, max_memory) in seeds().zip([0, 600, usize::MAX].into_iter().cycle()) {
        let random = &mut random;
        let texts: Vec<_> = (0..random.usize(1..40)).map(|_| any_text(random)).collect();
        let index = Index::new(&texts, max_memory);
        for test in texts.iter().map(|text| test_near(text, random)) {
            with_leaf(&test, |leaf| {
                for (text, bounds) in texts.iter().zip(index.bounds(leaf)) {
                    let matches = u32::from(leaf.passes(Some(Scalar::Bytes(text))));
                    assert!(
                        (bounds.at_least..=bounds.at_most).contains(&matches),
                        "{test:?} on {}",
                        text.escape_ascii()
                    );
                    ruled_out += usize::from(bounds.at_most == 0);
                }
            });
        }
    }
    assert!(ruled_out > 1000, "{ruled_out}");
}

#[test]
fn a_long_token_or_a_broken_one_stays_out_of_the_dictionary_and_a_search_for_it_still_prunes() {
    let texts = [b"x".repeat(100_000), b"y7z8".repeat(100_000), "é".repeat(2000).into(), b"caf\xe9".into()];
    let index = Index::new(&texts, usize::MAX);
    assert!(index.terms.len() < 100);
    let left_by = |needle: &[u8]| index.left_by(ColumnTest::Text(Pattern::token(needle, false).unwrap()));
    assert_eq!(texts.each_ref().map(|text| left_by(text)), [[0], [1], [2], [3]]);
    assert!(left_by(b"refused").is_empty());
}

#[test]
fn ids_make_no_terms_and_a_search_for_one_still_prunes() {
    let random = &mut Rng::with_seed(3);
    let mut draw = |shape: &str, alphabet: &[u8]| -> Vec<u8> {
        shape.bytes().map(|byte| if byte == b'x' { pick(random, alphabet) } else { byte }).collect()
    };
    let (uuid, base62) =
        ("xxxxxxxx-xxxx-4xxx-axxx-xxxxxxxxxxxx", (0..128).filter(u8::is_ascii_alphanumeric).collect::<Vec<_>>());
    for (before, shape, alphabet) in [
        ("", uuid, &b"0123456789abcdef"[..]),
        ("cart ", uuid, b"0123456789abcdef"),
        ("", &"x".repeat(32), b"0123456789ABCDEF"),
        ("key ", &format!("a1A{0}+{0}/{0}", "x".repeat(30)), &base62),
    ] {
        let ids: Vec<_> = (0..64).map(|_| draw(shape, alphabet)).collect();
        let texts: Vec<_> = ids.iter().map(|id| [before.as_bytes(), id].concat()).collect();
        let index = Index::new(&texts, usize::MAX);
        assert!(index.terms.len() < 200, "{shape}");
        let mut tests = vec![
            ColumnTest::Compare(Comparison::Equal, Literal::Bytes(texts[7].clone())),
            ColumnTest::Text(Pattern::token(tokens(&ids[7]).next().unwrap(), false).unwrap()),
        ];
        // A token at an end of the needle may be part of a longer one.
        if tokens(&ids[7]).count() > 2 {
            tests.push(ColumnTest::Text(Pattern::like([b"%", &ids[7][..], b"%"].concat(), true).unwrap()));
        }
        tests.into_iter().for_each(|test| assert_eq!(index.left_by(test), [7], "{shape}"));
    }
}

#[test]
fn a_word_is_found_beside_any_punctuation_or_other_script_and_its_search_prunes() {
    let long = format!("{0}192.0.2.9{0}disk{0}", "连接".repeat(40));
    let texts = ["stat ‘ledger’:", "ledgers→café", "连接192.0.2.7失败", "连接192.0.2.70失败", "«Ошибка» 500мс", &long];
    let index = Index::new(&texts.map(|text| text.as_bytes().to_vec()), usize::MAX);
    for (phrase, expected) in [
        ("LEDGER", &[0][..]),
        ("ledg*", &[0, 1]),
        ("caf", &[]),
        ("café", &[1]),
        ("192.0.2.7", &[2]),
        ("192.0.2.9", &[5]),
        ("disk", &[5]),
        ("ошибка", &[4]),
        ("ошиб", &[]),
        ("500", &[4]),
    ] {
        let patterns = Pattern::words(phrase).unwrap();
        let has = |at: &usize| patterns.iter().any(|pattern| pattern.matches(texts[*at].as_bytes()));
        assert_eq!(Vec::from_iter((0..texts.len()).filter(has)), expected, "{phrase}");
        // With a wildcard, or beyond ASCII, a word could be any of those that the dictionary has left out.
        if phrase.is_ascii() && !phrase.contains('*') {
            assert_eq!(index.left_by(ColumnTest::Text(patterns[1].clone())), expected, "{phrase}");
        }
    }
}
