//! Accounting for a log whose lines begin with their number, from 1.

use std::ops::AddAssign;

/// What became of the lines that a task printed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Account {
    pub kept: u64,
    /// Missing, where a mark says so.
    pub marked: u64,
    /// Missing, with no mark.
    pub lost: u64,
    /// Repeated, out of order, or never printed.
    pub doubled: u64,
}

impl Account {
    /// `printed` is `None` for a task that was cut short, whose log may end anywhere.
    pub fn of<'a>(lines: impl IntoIterator<Item = &'a str>, printed: Option<u64>) -> Self {
        let (mut account, mut last) = (Self::default(), 0);
        for line in lines {
            let number = line.split(' ').next().and_then(|it| it.parse::<u64>().ok());
            if let Some(cut) = lines_cut(line) {
                account.marked += cut;
                last += cut;
            } else if let Some(number) = number.filter(|&number| number > last) {
                account.kept += 1;
                account.lost += number - last - 1;
                last = number;
            } else {
                account.doubled += 1;
            }
        }
        if let Some(printed) = printed {
            account.lost += printed.saturating_sub(last);
            account.doubled += last.saturating_sub(printed);
        }
        account
    }

    /// That of a log which has each of its lines once.
    pub fn whole(kept: u64) -> Self {
        Self { kept, ..Self::default() }
    }

    pub fn unmarked(self) -> u64 {
        self.lost + self.doubled
    }
}

impl AddAssign for Account {
    fn add_assign(&mut self, other: Self) {
        self.kept += other.kept;
        self.marked += other.marked;
        self.lost += other.lost;
        self.doubled += other.doubled;
    }
}

/// How many lines a mark stands for.
pub fn lines_cut(line: &str) -> Option<u64> {
    let mark = line.strip_prefix("[windlass: ")?.strip_suffix(" cut]")?;
    mark.split(' ').next()?.parse().ok()
}

#[test]
fn a_gap_a_repeat_and_a_missing_end_are_all_counted() {
    let lines = ["1 a", "3 c", "3 c", "[windlass: 2 lines cut]", "6 f"];
    let expected = Account { kept: 3, marked: 2, lost: 3, doubled: 1 };
    assert_eq!(Account::of(lines, Some(8)), expected);
}
