//! Aligned columns.

use super::{Line, Tone};

const GAP: usize = 3;

/// Its columns only ever widen, so that rows which come later line up with the earlier ones.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub fn lines(&mut self, rows: Vec<Vec<Line>>) -> Vec<Line> {
        for row in &rows {
            self.widths.resize(self.widths.len().max(row.len()), 0);
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.width().max(*width);
            }
        }
        rows.into_iter().map(|row| self.line(row)).collect()
    }

    fn line(&self, row: Vec<Line>) -> Line {
        let (mut line, mut column) = (Line::default(), 0);
        for (cell, width) in row.into_iter().zip(&self.widths) {
            if cell.width() > 0 {
                line = line.pad(column).then(cell);
            }
            column += width + GAP;
        }
        line
    }
}

pub fn heading(titles: &[&str]) -> Vec<Line> {
    let titles = titles.iter();
    titles.map(|it| Line::toned(it, Tone::Strong)).collect()
}

pub fn align(rows: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    Table::default().lines(rows.into_iter().collect())
}

pub fn titled(titles: &[&str], rows: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    align(std::iter::once(heading(titles)).chain(rows))
}

/// Such as `tier=web,zone=eu`.
pub fn pairs(map: &windlass_spec::Labels) -> Line {
    let pairs = map.iter().map(|(key, value)| format!("{key}={value}"));
    pairs.collect::<Vec<_>>().join(",").into()
}

/// Aligned labels and values, without those that are empty.
pub fn fields<const N: usize>(fields: [(&str, Line); N]) -> Vec<Line> {
    let given = fields.into_iter().filter(|(_, value)| value.width() > 0);
    align(given.map(|(label, value)| vec![format!("{label}:").into(), value]))
}
