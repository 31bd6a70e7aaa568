//! Which statements of a method did an edit change?

use std::{collections::BTreeSet, ops::Range};

use crate::{
    git::{self, GitError},
    java::{Code, Place, Statement},
};

/// What an edit did to the lines of one method.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct MethodEdit {
    /// The old lines that a test has to run to notice the edit. None if running the method is enough, as it is for an
    /// inserted statement or another `catch`.
    pub changed: Option<BTreeSet<u32>>,
    /// Where lines moved: pairs of an old line and a line that its code is on now.
    pub moves: BTreeSet<(u32, u32)>,
}

impl MethodEdit {
    /// The edit of a method whose instructions are the same, though they may be laid out on other lines.
    pub fn of_layout(old: &Code, new: &Code) -> Self {
        let lines =
            |code: &Code| -> Vec<u32> { code.statements.iter().flat_map(|it| vec![it.line; it.length]).collect() };
        Self { changed: Some(BTreeSet::new()), moves: lines(old).into_iter().zip(lines(new)).collect() }
    }

    pub fn of(old: &Code, new: &Code) -> Result<Self, GitError> {
        let checksums = |code: &Code| code.statements.iter().map(|statement| statement.checksum).collect::<Vec<_>>();
        let before = &old.statements;
        let after = &new.statements;
        // For each old statement and for the end, where it starts now, and whether it is still the same.
        let mut new_positions = Vec::<(Option<usize>, bool)>::new();
        let mut moves = BTreeSet::new();
        let mut is_inserted = false;
        let mut shift = 0;
        for [removed, added] in git::hunks(&checksums(old), &checksums(new))? {
            new_positions
                .extend((new_positions.len()..removed.start).map(|number| (number.checked_add_signed(shift), true)));
            new_positions
                .extend(removed.clone().map(|number| ((number == removed.start).then_some(added.start), false)));
            moves.extend(lines(before, &removed).flat_map(|from| lines(after, &added).map(move |to| (from, to))));
            is_inserted |= added.len() > removed.len();
            shift = added.end as isize - removed.end as isize;
        }
        new_positions
            .extend((new_positions.len()..=before.len()).map(|number| (number.checked_add_signed(shift), true)));
        let new_place = |(number, within): Place| match new_positions[number] {
            (position, is_same) if is_same || within == 0 => Some((position?, within)),
            _ => None,
        };

        let mut is_changed = vec![true; before.len()];
        for (number, statement) in before.iter().enumerate() {
            if let (Some(position), true) = new_positions[number] {
                moves.insert((statement.line, after[position].line));
                let new_jumps = after[position].jumps.iter().copied().map(Some);
                is_changed[number] = !statement.jumps.iter().map(|to| new_place(*to)).eq(new_jumps);
            }
        }
        // A jump into the middle of a statement skips the probe of its line, so the jump counts as changed too.
        let jumps_into_change = |is_changed: &[bool], number: usize| {
            !is_changed[number] && before[number].jumps.iter().any(|(to, within)| *within > 0 && is_changed[*to])
        };
        while let Some(number) = (0..before.len()).find(|number| jumps_into_change(&is_changed, *number)) {
            is_changed[number] = true;
        }
        let old_handlers = old.handlers.iter().map(|(places, caught)| (places.map(new_place), caught));
        let catches_alike = old_handlers.eq(new.handlers.iter().map(|(places, caught)| (places.map(Some), caught)))
            && old.handlers.iter().all(|([.., (to, within)], _)| *within == 0 || !is_changed[*to]);
        let changed = before.iter().zip(is_changed).filter(|(_, is_changed)| *is_changed).map(|(it, _)| it.line);
        Ok(Self { changed: (catches_alike && !is_inserted).then(|| changed.collect()), moves })
    }
}

fn lines<'a>(statements: &'a [Statement], range: &Range<usize>) -> impl Iterator<Item = u32> + use<'a> {
    statements[range.clone()].iter().map(|statement| statement.line)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each statement, on lines from 1, and the jumps from one of them to a place.
    fn code(statements: &str, jumps: &[(usize, Place)]) -> Code {
        let statements = statements.bytes().zip(1..).map(|(letter, line)| Statement {
            line,
            checksum: letter.into(),
            length: 2,
            jumps: jumps.iter().filter(|(from, _)| *from + 1 == line as usize).map(|(_, to)| *to).collect(),
        });
        Code { statements: statements.collect(), ..Code::default() }
    }

    fn changed(old: &Code, new: &Code) -> Option<Vec<u32>> {
        MethodEdit::of(old, new).unwrap().changed.map(Vec::from_iter)
    }

    #[test]
    fn a_changed_or_deleted_statement_is_its_own_line_and_an_inserted_one_the_whole_method() {
        let old = code("abcd", &[(0, (2, 0))]);
        assert_eq!(changed(&old, &code("abXd", &[(0, (2, 0))])), Some(vec![3]));
        assert_eq!(changed(&old, &code("acd", &[(0, (1, 0))])), Some(vec![2]));
        assert_eq!(changed(&old, &code("abXcd", &[(0, (3, 0))])), None);
        assert_eq!(MethodEdit::of(&old, &code("acd", &[(0, (1, 0))])).unwrap().moves, [(1, 1), (3, 2), (4, 3)].into());
    }

    #[test]
    fn a_moved_brace_changes_the_jump_and_a_jump_into_a_changed_line_counts_as_changed() {
        assert_eq!(changed(&code("abcd", &[(0, (2, 0))]), &code("abcd", &[(0, (3, 0))])), Some(vec![1]));
        let jumps = [(0, (1, 1)), (1, (3, 1))];
        assert_eq!(changed(&code("abcd", &jumps), &code("abcX", &jumps)), Some(vec![1, 2, 4]));
    }

    #[test]
    fn a_wider_try_concerns_the_whole_method() {
        let with = |end| Code { handlers: vec![([(0, 0), (end, 0), (3, 0)], None)], ..code("abcd", &[]) };
        assert_eq!((changed(&with(1), &with(1)), changed(&with(1), &with(2))), (Some(vec![]), None));
    }
}
