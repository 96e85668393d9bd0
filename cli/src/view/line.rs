//! One line of text, with colours and without control characters.

use console::{AnsiCodeIterator, Style, measure_text_width, truncate_str};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Bad,
    Busy,
    Wary,
    /// Not text, but a code with which a task chose a colour.
    Code,
}

impl Tone {
    /// The tone of a state's word, or of a condition's status.
    pub fn of(word: &str) -> Self {
        match word {
            "Succeeded" | "True" => Self::Good,
            "Failed" | "Lost" | "False" => Self::Bad,
            "Running" => Self::Busy,
            "Retrying" | "Waiting" | "Cancelled" | "Unknown" => Self::Wary,
            _ => Self::Faint,
        }
    }

    fn style(self) -> Style {
        let style = Style::new();
        match self {
            Self::Plain | Self::Code => style,
            Self::Strong => style.bold(),
            Self::Faint => style.dim(),
            Self::Good => style.green(),
            Self::Bad => style.red(),
            Self::Busy => style.cyan(),
            Self::Wary => style.yellow(),
        }
    }
}

/// Whether a terminal would obey `c` and not show it: a control, or a change of direction.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether `code` only sets colours or a style of type.
fn is_colour(code: &str) -> bool {
    let numbers = code.strip_prefix("\x1b[").and_then(|rest| rest.strip_suffix('m'));
    numbers.is_some_and(|numbers| numbers.chars().all(|c| c.is_ascii_digit() || c == ';'))
}

/// A task's output without its colours, and otherwise as it was written.
pub fn uncoloured(text: &str) -> impl Iterator<Item = &str> {
    AnsiCodeIterator::new(text).map(|(piece, _)| piece).filter(|piece| !is_colour(piece))
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line(Vec<(String, Tone)>);

impl Line {
    pub fn toned(text: impl AsRef<str>, tone: Tone) -> Self {
        Self::default().with(text, tone)
    }

    /// A state's word, in its colour.
    pub fn state(word: &str) -> Self {
        Self::toned(word, Tone::of(word))
    }

    /// A task's own output. Of its codes only colours are kept: escaped, the rest would bury the text.
    pub fn logged(text: &str) -> Self {
        let mut line = Self::default();
        for (piece, is_code) in AnsiCodeIterator::new(text) {
            if !is_code {
                line = line.text(piece);
            } else if is_colour(piece) {
                line.0.push((piece.into(), Tone::Code));
            }
        }
        if line.0.iter().any(|(_, tone)| *tone == Tone::Code) {
            line.0.push(("\x1b[0m".into(), Tone::Code));
        }
        line
    }

    pub fn with(mut self, text: impl AsRef<str>, tone: Tone) -> Self {
        let mut safe = String::new();
        for c in text.as_ref().chars() {
            match c {
                '\t' => safe.push_str("    "),
                c if is_unsafe(c) => safe.extend(c.escape_default()),
                c => safe.push(c),
            }
        }
        self.0.push((safe, tone));
        self
    }

    pub fn text(self, text: impl AsRef<str>) -> Self {
        self.with(text, Tone::Plain)
    }

    /// Adds `text` after `separator`, unless it is empty.
    pub fn detail(self, separator: &str, text: &str) -> Self {
        if text.is_empty() {
            return self;
        }
        self.text(separator).text(text)
    }

    pub fn then(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn indent(self, columns: usize) -> Self {
        Self::from(" ".repeat(columns)).then(self)
    }

    pub fn width(&self) -> usize {
        let spans = self.0.iter();
        spans.map(|(text, _)| measure_text_width(text)).sum()
    }

    pub fn pad(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.text(" ".repeat(missing))
    }

    /// Cuts it to `width` columns at most.
    pub fn fit(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut room = width.saturating_sub(1);
        for (text, _) in &mut self.0 {
            let is_cut = measure_text_width(text) > room;
            *text = truncate_str(text, room, "").into_owned();
            room = if is_cut { 0 } else { room - measure_text_width(text) };
        }
        self.with("…", Tone::Faint)
    }

    pub fn render(&self, colours: bool) -> String {
        let paint = |(text, tone): &(String, Tone)| {
            let shown = if *tone == Tone::Code && !colours { "" } else { text };
            tone.style().force_styling(colours).apply_to(shown).to_string()
        };
        self.0.iter().map(paint).collect()
    }
}

impl From<&str> for Line {
    fn from(text: &str) -> Self {
        Self::toned(text, Tone::Plain)
    }
}

impl From<&String> for Line {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Line {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_and_never_sent() {
        let line = Line::from("a\u{1b}[2J\r\n\u{9b}\u{202e}é");
        assert_eq!(line.render(false), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é");
    }

    #[test]
    fn a_tasks_colours_are_kept_only_where_colours_are_on_and_end_with_the_line() {
        let line = Line::logged("\x1b[31mred\x1b[2J\x1b[1A!");
        assert_eq!(line.render(true), "\x1b[31mred!\x1b[0m");
        assert_eq!((line.render(false).as_str(), line.width()), ("red!", 4));
    }

    #[test]
    fn a_line_is_cut_by_columns_and_not_by_bytes() {
        let line = Line::from("日本語").text("abc");
        assert_eq!(line.clone().fit(9).render(false), "日本語abc");
        assert_eq!(line.fit(6).render(false), "日本…");
    }
}
