//! Reads the parenthesised text of rule files.

use crate::tree::Origin;
use crate::{Error, Result};

/// Lists may nest this deep.
const DEEPEST: usize = 100;

/// A list may have this many items.
const LONGEST: usize = 1000;

#[derive(Debug, Clone)]
pub(crate) struct Sexp<'a> {
    pub origin: Origin,
    pub shape: Shape<'a>,
}

#[derive(Debug, Clone)]
pub(crate) enum Shape<'a> {
    Word(&'a str),
    /// In double quotes, where `\"` stands for a quote.
    Text(&'a str),
    List(Vec<Sexp<'a>>),
}

impl<'a> Sexp<'a> {
    pub fn word(&self) -> Option<&'a str> {
        match self.shape {
            Shape::Word(word) => Some(word),
            _ => None,
        }
    }

    /// A word that names a rule, a set or a phase.
    pub fn name(&self) -> Result<&'a str> {
        self.word().filter(|word| is_name(word)).ok_or_else(|| self.error("expected a name"))
    }

    /// The quoted text, with each line break and its indentation as one space.
    pub fn text(&self) -> Result<String> {
        let Shape::Text(text) = self.shape else {
            return Err(self.error("expected text in double quotes"));
        };
        let mut lines = text.split('\n');
        let mut all = lines.next().unwrap_or_default().to_owned();
        for line in lines {
            all.truncate(all.trim_end().len());
            all.extend([" ", line.trim_start()]);
        }
        Ok(if all.contains('\\') { all.replace("\\\"", "\"") } else { all })
    }

    /// The first word of a list, and the rest.
    pub fn form(&self) -> Option<(&'a str, &[Self])> {
        let Shape::List(items) = &self.shape else { return None };
        Some((items.first()?.word()?, &items[1..]))
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::Invalid(message.into(), self.origin)
    }
}

/// Whether the text is read as one word that is no variable and no arrow.
pub(super) fn is_name(text: &str) -> bool {
    !matches!(text, "" | "=>" | "~>") && !text.starts_with('?') && text.chars().all(is_in_word)
}

fn is_in_word(c: char) -> bool {
    !c.is_whitespace() && !matches!(c, '(' | ')' | ';' | '"')
}

pub(crate) fn read(text: &str) -> Result<Vec<Sexp<'_>>> {
    let mut reader = Reader { rest: text.strip_prefix('\u{feff}').unwrap_or(text), place: (1, 1) };
    let mut open: Vec<((u32, u32), Vec<Sexp>)> = Vec::new();
    let mut items = Vec::new();
    loop {
        reader.take_while(char::is_whitespace);
        let start = reader.place;
        let fail = |message: &str, at: (u32, u32)| {
            Err(Error::Syntax(message.into(), Origin::new(at, (at.0, at.1 + 1))))
        };
        let (start, shape) = match reader.rest.as_bytes().first() {
            None => {
                return open
                    .last()
                    .map_or(Ok(items), |list| fail("this `(` is never closed", list.0));
            }
            Some(b';') => {
                reader.take_while(|c| c != '\n');
                continue;
            }
            Some(b'(') if open.len() == DEEPEST => return fail("lists nest too deep", start),
            Some(b'(') => {
                reader.take(1);
                open.push((start, std::mem::take(&mut items)));
                continue;
            }
            Some(_) if items.len() > LONGEST && !open.is_empty() => {
                return fail("this list is too long", open[open.len() - 1].0);
            }
            Some(b')') => {
                reader.take(1);
                let Some((start, outer)) = open.pop() else {
                    return fail("this `)` closes nothing", start);
                };
                (start, Shape::List(std::mem::replace(&mut items, outer)))
            }
            Some(b'"') => {
                reader.take(1);
                let mut escaped = false;
                let text =
                    reader.take_while(|c| std::mem::replace(&mut escaped, c == '\\') || c != '"');
                if reader.rest.is_empty() {
                    return fail("this quote is never closed", start);
                }
                reader.take(1);
                (start, Shape::Text(text))
            }
            Some(_) => (start, Shape::Word(reader.take_while(is_in_word))),
        };
        items.push(Sexp { origin: Origin::new(start, reader.place), shape });
    }
}

struct Reader<'a> {
    rest: &'a str,
    place: (u32, u32),
}

impl<'a> Reader<'a> {
    fn take_while(&mut self, mut test: impl FnMut(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !test(c)).unwrap_or(self.rest.len()))
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        for byte in taken.bytes() {
            match byte {
                b'\n' => self.place = (self.place.0 + 1, 1),
                // The later bytes of a character.
                0x80..0xc0 => {}
                _ => self.place.1 += 1,
            }
        }
        taken
    }
}
