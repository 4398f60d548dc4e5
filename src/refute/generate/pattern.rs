//! Texts that a regular expression is likely to match.

use std::iter::Peekable;
use std::str::Chars;

use fastrand::Rng;

use crate::refute::sample::Draw;

/// Groups that nest deeper than this are read as plain text.
const MAX_DEPTH: usize = 8;
const MAX_LENGTH: usize = 200;

/// A match of the pattern, or now and then a near miss.
pub(super) fn example(pattern: &str, rng: &mut Rng) -> String {
    let mut text = Vec::from_iter(branch(&mut pattern.chars().peekable(), 0, rng).chars());
    let at = rng.usize(..=text.len());
    match rng.u8(..8) {
        0 => text.insert(at, rng.one_of(&['a', 'A', '1', '_', '-', '.', ' '])),
        1 if at < text.len() => drop(text.remove(at)),
        _ => {}
    }
    text.into_iter().collect()
}

/// A match of one of the alternatives up to the end of the group.
fn branch(chars: &mut Peekable<Chars>, depth: usize, rng: &mut Rng) -> String {
    let (mut branches, mut text) = (Vec::new(), String::new());
    while let Some(next) = chars.next() {
        let atom = match next {
            ')' if depth > 0 => break,
            '|' => {
                branches.push(std::mem::take(&mut text));
                continue;
            }
            '(' if depth < MAX_DEPTH => {
                chars.next_if_eq(&'?').and_then(|_| chars.next());
                branch(chars, depth + 1, rng)
            }
            '^' | '$' => String::new(),
            '.' => rng.one_of(&["a", "1", "."]).into(),
            '[' => member(chars, rng).into(),
            '\\' => chars.next().and_then(escaped).into_iter().collect(),
            _ => next.into(),
        };
        let times = match chars.next_if(|it| "?*+{".contains(*it)) {
            Some('?') => rng.usize(..2),
            Some('*') => rng.usize(..3),
            Some('+') => rng.usize(1..3),
            Some(_) => {
                let bounds = String::from_iter(chars.by_ref().take_while(|it| *it != '}'));
                let bounds = Vec::from_iter(bounds.split(',').filter_map(|it| it.parse().ok()));
                rng.choice(bounds).unwrap_or(1)
            }
            None => 1,
        };
        text.extend(atom.repeat(times.min(MAX_LENGTH)).chars().take(MAX_LENGTH));
    }
    branches.push(text);
    rng.one_of(&branches)
}

/// A character of the class up to `]`.
fn member(chars: &mut Peekable<Chars>, rng: &mut Rng) -> char {
    let is_negated = chars.next_if_eq(&'^').is_some();
    let mut members = Vec::new();
    while let Some(next) = chars.next().filter(|it| *it != ']') {
        match next {
            '\\' => members.extend(chars.next().and_then(escaped)),
            '-' if !members.is_empty() && chars.peek() != Some(&']') => {}
            _ => members.push(next),
        }
    }
    if is_negated {
        members = "aZ1_".chars().filter(|it| !members.contains(it)).collect();
    }
    rng.choice(members).unwrap_or('~')
}

fn escaped(letter: char) -> Option<char> {
    match letter {
        'd' => Some('1'),
        'w' | 'D' | 'S' => Some('a'),
        's' | 'W' => Some(' '),
        'b' | 'A' | 'Z' | 'z' => None,
        _ => Some(letter),
    }
}
