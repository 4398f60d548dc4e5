//! A tree reduced to one label per node, and the ways to draw it.

use std::fmt::Write;

/// Below this depth a line states its depth, or a drawing would grow with the square of it.
const MAX_INDENT: usize = 200;

/// The labels of a tree's nodes in preorder: what [`tree_string`](super::TreeNode::tree_string),
/// its numbered form and [`to_dot`](super::TreeNode::to_dot) draw.
#[derive(Debug, Clone, Default)]
pub struct Outline {
    lines: Vec<(usize, String)>,
}

impl Outline {
    /// Adds a node. The root has depth 0; a node's parent is the last one added with a lesser depth.
    pub fn push(&mut self, depth: usize, label: String) {
        let deepest = self.lines.last().map_or(0, |(depth, _)| depth + 1);
        self.lines.push((depth.min(deepest), label));
    }

    /// For each line, whether a sibling follows it.
    fn continued(&self) -> Vec<bool> {
        let mut continued = vec![false; self.lines.len()];
        let mut seen: Vec<bool> = Vec::new();
        for (line, &(depth, _)) in self.lines.iter().enumerate().rev() {
            seen.resize(depth + 1, false);
            continued[line] = std::mem::replace(&mut seen[depth], true);
        }
        continued
    }

    pub(crate) fn text(&self, numbered: bool) -> String {
        let mut text = String::new();
        let mut open: Vec<bool> = Vec::new();
        let width = self.lines.len().saturating_sub(1).to_string().len().max(2);
        for (number, ((depth, label), continued)) in
            self.lines.iter().zip(self.continued()).enumerate()
        {
            if numbered {
                let _ = write!(text, "{number:0width$} ");
            }
            open.truncate(depth.saturating_sub(1));
            if *depth > MAX_INDENT {
                let _ = write!(text, "(depth {depth}) ");
            } else if *depth > 0 {
                text.extend(open.iter().map(|&open| if open { ":  " } else { "   " }));
                text.push_str(if continued { ":- " } else { "+- " });
                open.push(continued);
            }
            push_on_one_line(&mut text, label);
            text.push('\n');
        }
        text
    }

    pub(crate) fn dot(&self) -> String {
        let mut dot = String::from("digraph tree {\n  node [shape=box, fontname=monospace];\n");
        let mut ancestors: Vec<usize> = Vec::new();
        for (number, (depth, label)) in self.lines.iter().enumerate() {
            let _ = writeln!(dot, "  n{number} [label={}];", dot_string(label));
            ancestors.truncate(*depth);
            if let Some(parent) = ancestors.last() {
                let _ = writeln!(dot, "  n{parent} -> n{number};");
            }
            ancestors.push(number);
        }
        dot + "}\n"
    }
}

/// Control characters in a name or a literal are escaped, so they cannot forge a line.
fn push_on_one_line(text: &mut String, label: &str) {
    for character in label.chars() {
        if character.is_control() {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
}

/// `label` as a quoted DOT string, broken into left-aligned lines at spaces.
pub(crate) fn dot_string(label: &str) -> String {
    const LINE: usize = 60;
    let mut plain = String::new();
    push_on_one_line(&mut plain, label);
    let mut quoted = String::from('"');
    let mut column = 0;
    for word in plain.split_inclusive(' ') {
        if column > 0 && column + word.len() > LINE {
            quoted.push_str("\\l");
            column = 0;
        }
        column += word.len();
        // Graphviz reads character entities even in plain labels.
        quoted += &word.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    }
    quoted + "\\l\""
}
