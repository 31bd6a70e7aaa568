//! Cuts prose and code into the same words, so that "input reader" finds `CharInputReader`.

use std::{collections::BTreeSet, ops::Range};

use tantivy::tokenizer::{
    AsciiFoldingFilter, Language, LowerCaser, RemoveLongFilter, Stemmer, TextAnalyzer, Token, TokenStream, Tokenizer,
};

/// The analyzer for the index. Beside its parts, an identifier gives itself and each pair of neighbouring parts,
/// so that "inputstream" finds `FileInputStream`.
pub(super) fn indexing() -> TextAnalyzer {
    analyzer(Splitter { compounds: true, starts: None })
}

/// Finds a few stems in texts. Stemming is slow, and changes no more than the last two letters that it leaves, so most
/// texts and tokens need none.
pub(super) struct Seeker<'a> {
    stems: &'a BTreeSet<String>,
    starts: Vec<String>,
    analyzer: TextAnalyzer,
}

impl<'a> Seeker<'a> {
    pub fn new(stems: &'a BTreeSet<String>) -> Self {
        let start = |stem: &String| stem.chars().take(stem.chars().count().saturating_sub(2).max(1)).collect();
        let starts: Vec<String> = stems.iter().map(start).collect();
        Self { stems, analyzer: analyzer(Splitter { compounds: true, starts: Some(starts.clone()) }), starts }
    }

    /// If not, [`Self::find`] finds nothing. Letters outside ASCII may be folded into any.
    pub fn may_find(&self, text: &str) -> bool {
        let lower = text.to_ascii_lowercase();
        !text.is_ascii() || self.starts.iter().any(|start| lower.contains(start))
    }

    /// Each place where [`indexing`] gives one of the stems, in order.
    pub fn find(&mut self, text: &str) -> Vec<(Range<usize>, &'a String)> {
        let mut hits = Vec::new();
        self.analyzer.token_stream(text).process(&mut |token| {
            hits.extend(self.stems.get(&token.text).map(|stem| (token.offset_from..token.offset_to, stem)));
        });
        hits
    }
}

/// The indexed form of each part of a query's text.
pub fn stems(text: &str) -> Vec<String> {
    let mut stems = Vec::new();
    analyzer(Splitter { compounds: false, starts: None })
        .token_stream(text)
        .process(&mut |token| stems.push(token.text.clone()));
    stems
}

/// The indexed form of the text written as one word, so that `DeadLock` finds "deadlock".
pub(super) fn compound(text: &str) -> Option<String> {
    let joined: String = text.chars().filter(|c| c.is_alphanumeric()).collect();
    let mut whole = None;
    indexing().token_stream(&joined).process(&mut |token| {
        if token.offset_to - token.offset_from == joined.len() {
            whole = Some(token.text.clone());
        }
    });
    whole
}

fn analyzer(splitter: Splitter) -> TextAnalyzer {
    TextAnalyzer::builder(splitter)
        .filter(RemoveLongFilter::limit(120))
        .filter(LowerCaser)
        .filter(AsciiFoldingFilter)
        .filter(Stemmer::new(Language::English))
        .build()
}

#[derive(Clone)]
struct Splitter {
    compounds: bool,
    /// If given, tokens of ASCII that start in another way are left out.
    starts: Option<Vec<String>>,
}

impl Splitter {
    fn keeps(&self, token: &str) -> bool {
        let has = |start: &String| token.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
        self.starts.as_ref().is_none_or(|starts| starts.iter().any(has) || !token.is_ascii())
    }
}

impl Tokenizer for Splitter {
    type TokenStream<'a> = Tokens;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Tokens {
        let parts = parts(text);
        let mut tokens = Vec::new();
        let mut position = 0;
        for identifier in parts.chunk_by(|left, right| left.end == right.start) {
            for (at, part) in identifier.iter().enumerate() {
                let pair = identifier.get(at + 1).filter(|_| self.compounds);
                let whole = identifier.last().filter(|_| self.compounds && at == 0 && identifier.len() > 2);
                let spans = [Some(part), pair, whole].into_iter().flatten().map(|last| part.start..last.end);
                tokens.extend(spans.filter(|span| self.keeps(&text[span.clone()])).map(|span| Token {
                    offset_from: span.start,
                    offset_to: span.end,
                    position,
                    text: text[span].replace('/', ""),
                    position_length: 1,
                }));
                position += 1;
            }
        }
        Tokens { rest: tokens.into_iter(), current: Token::default() }
    }
}

/// Runs of letters or digits, cut again where the case changes. "I/O" stays whole.
fn parts(text: &str) -> Vec<Range<usize>> {
    let mut parts: Vec<Range<usize>> = Vec::new();
    let mut chars = text.char_indices().peekable();
    let mut previous = ' ';
    while let Some((at, c)) = chars.next() {
        let next = chars.peek().map_or(' ', |(_, next)| *next);
        let is_io = !previous.is_alphanumeric()
            && text.get(at..at + 3).is_some_and(|three| three.eq_ignore_ascii_case("i/o"))
            && !text[at + 3..].starts_with(char::is_alphanumeric);
        if is_io {
            parts.push(at..at + 3);
            chars.nth(1);
        } else if c.is_alphanumeric() {
            let starts = !previous.is_alphanumeric()
                || previous.is_numeric() != c.is_numeric()
                || c.is_uppercase() && (!previous.is_uppercase() || next.is_lowercase());
            match parts.last_mut() {
                Some(part) if !starts => part.end = at + c.len_utf8(),
                _ => parts.push(at..at + c.len_utf8()),
            }
        }
        previous = c;
    }
    parts
}

struct Tokens {
    rest: std::vec::IntoIter<Token>,
    current: Token,
}

impl TokenStream for Tokens {
    fn advance(&mut self) -> bool {
        self.rest.next().map(|token| self.current = token).is_some()
    }

    fn token(&self) -> &Token {
        &self.current
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.current
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_at_case_digits_and_punctuation_and_words_are_stemmed() {
        assert_eq!(stems("XMLHttpReader.read_utf8()"), ["xml", "http", "reader", "read", "utf", "8"]);
        assert_eq!(stems("Closing I/O, IOException; api/other"), ["close", "io", "io", "except", "api", "other"]);
        assert_eq!(stems("Café"), stems("cafe"));
        assert_eq!(compound("DeadLocks").unwrap(), "deadlock");
    }

    #[test]
    fn seeking_a_stem_finds_it_wherever_indexing_does() {
        let texts = [
            "Yields dying skies; lying, tying, crying ties; idly gently ugly early only singly news",
            "Capability sensitivity relational hoping hopping agreed valency utilizer I/O XMLStreams read8",
            "École's ÜberReader naïvely reads Straße, 错误 ideas",
        ];
        for text in texts.into_iter().chain(texts.iter().flat_map(|text| text.split(' '))) {
            indexing().token_stream(text).process(&mut |token| {
                let stems = BTreeSet::from([token.text.clone()]);
                let mut seeker = Seeker::new(&stems);
                let place = (token.offset_from..token.offset_to, &token.text);
                assert!(seeker.may_find(text) && seeker.find(text).contains(&place), "{token:?}");
            });
        }
        assert!(!Seeker::new(&["stream".into()].into()).may_find("Strings start"));
    }
}
