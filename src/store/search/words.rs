//! Cuts prose and code into the same words, so that "input reader" finds `CharInputReader`.

use std::{collections::BTreeSet, ops::Range};

use tantivy::tokenizer::{
    AsciiFoldingFilter, Language, LowerCaser, RemoveLongFilter, Stemmer, TextAnalyzer, Token, TokenStream, Tokenizer,
};

/// The analyzer for the index. Beside its parts, an identifier gives itself and each pair of neighbouring parts,
/// so that "inputstream" finds `FileInputStream`.
pub(super) fn indexing() -> TextAnalyzer {
    analyzer(Splitter { compounds: true, initials: ANY })
}

/// As [`indexing`], but may leave out the tokens that are none of `wanted`. Stemming is slow and never changes a word's
/// first letter, so most tokens need none.
pub(super) fn seeking(wanted: &BTreeSet<String>) -> TextAnalyzer {
    let initials = wanted.iter().filter_map(|stem| initial(stem)).fold(0, |all, bit| all | bit);
    analyzer(Splitter { compounds: true, initials })
}

const ANY: u128 = u128::MAX;

/// The bit for a word's first letter, if that is ASCII. Others may be folded into any.
fn initial(word: &str) -> Option<u128> {
    word.bytes().next().filter(u8::is_ascii).map(|byte| 1 << byte.to_ascii_lowercase())
}

/// The indexed form of each part of a query's text.
pub fn stems(text: &str) -> Vec<String> {
    let mut stems = Vec::new();
    analyzer(Splitter { compounds: false, initials: ANY })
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
    /// Tokens that start with another ASCII letter or digit are left out.
    initials: u128,
}

impl Tokenizer for Splitter {
    type TokenStream<'a> = Tokens;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Tokens {
        let parts = parts(text);
        let mut tokens = Vec::with_capacity(parts.len());
        let mut position = 0;
        for identifier in parts.chunk_by(|left, right| left.end == right.start) {
            for (at, part) in identifier.iter().enumerate() {
                let pair = identifier.get(at + 1).filter(|_| self.compounds);
                let whole = identifier.last().filter(|_| self.compounds && at == 0 && identifier.len() > 2);
                let is_wanted = initial(&text[part.clone()]).is_none_or(|bit| self.initials & bit != 0);
                tokens.extend([Some(part), pair, whole].into_iter().flatten().filter(|_| is_wanted).map(|last| {
                    Token {
                        offset_from: part.start,
                        offset_to: last.end,
                        position,
                        text: text[part.start..last.end].replace('/', ""),
                        position_length: 1,
                    }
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
    fn seeking_a_token_finds_it_wherever_indexing_does() {
        let text = "Yields dying skies; École's ÜberReader read 8 I/O XMLStreams, 错误 ideas";
        let tokens = |mut analyzer: TextAnalyzer| {
            let mut tokens = Vec::new();
            analyzer.token_stream(text).process(&mut |token| tokens.push(token.clone()));
            tokens
        };
        let all = tokens(indexing());
        for token in &all {
            let found = tokens(seeking(&[token.text.clone()].into()));
            assert!(found.contains(token) && found.len() < all.len(), "{token:?}");
        }
    }
}
