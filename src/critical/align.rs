//! Which rows of a file stay, go, come or are replaced? Declarations are matched first, so that no change runs across
//! two of them and a method that only moves is no change.

use std::{collections::HashMap, ops::Range};

use super::rows::Row;
use crate::{
    git::{self, GitError},
    java::{self, Declaration, Kind},
};

/// A hunk with more pairs of rows than this is not searched for those that are alike.
const MAX_PAIRS: usize = 40_000;
const ALIKE_ROWS: f32 = 0.3;
const ALIKE_METHODS: f32 = 0.6;

/// What becomes of one row. Every old row that is not blank has one, in the order of the file.
#[derive(Debug, Clone)]
pub(super) struct RowEdit {
    pub old: Option<usize>,
    pub new: Option<usize>,
    /// None if the row stays.
    pub hunk: Option<usize>,
    /// Edits of one method, or of one row outside any, have the same number.
    pub declaration: usize,
    /// The method or initialiser that it is part of: its old and its new lines, counted from 0.
    pub method: Option<[Range<u32>; 2]>,
    /// Whether the declaration that it is part of goes altogether.
    pub goes_whole: bool,
}

/// A stretch of rows, and the declarations directly in it.
#[derive(Clone)]
pub(super) struct Region<'a> {
    pub rows: Range<usize>,
    pub members: &'a [Declaration],
}

struct Member<'a> {
    rows: Range<usize>,
    declaration: &'a Declaration,
}

#[derive(Clone, Copy)]
enum Item {
    Row(usize),
    Member(usize),
}

/// Where the rows under way stand.
#[derive(Clone, Default)]
struct RowPlace {
    method: Option<(usize, [Range<u32>; 2])>,
    gone: Option<usize>,
}

struct Aligner<'a> {
    rows: [&'a [Row]; 2],
    edits: Vec<RowEdit>,
    numbers: usize,
}

pub(super) fn align(rows: [&[Row]; 2], regions: [Region; 2]) -> Result<Vec<RowEdit>, GitError> {
    let mut aligner = Aligner { rows, edits: Vec::new(), numbers: 0 };
    aligner.region(regions, &RowPlace::default())?;
    Ok(aligner.edits)
}

impl Aligner<'_> {
    fn region(&mut self, regions: [Region; 2], place: &RowPlace) -> Result<(), GitError> {
        let members = [0, 1].map(|side| self.members(side, &regions[side]));
        let partners = self.partners(&members);
        let mut items = [Vec::new(), Vec::new()];
        let mut keys = [Vec::new(), Vec::new()];
        for side in [0, 1] {
            let mut ahead = members[side].iter().enumerate().peekable();
            let mut row = regions[side].rows.start;
            while row < regions[side].rows.end {
                if let Some((number, member)) = ahead.next_if(|(_, member)| member.rows.start == row) {
                    let old = if side == 0 { Some(number) } else { partners.iter().position(|it| *it == Some(number)) };
                    items[side].push(Item::Member(number));
                    keys[side].push(java::checksum((old.ok_or(number), "member")));
                    row = member.rows.end;
                } else {
                    if !self.rows[side][row].is_blank() {
                        items[side].push(Item::Row(row));
                        keys[side].push(java::checksum(&self.rows[side][row].tokens));
                    }
                    row += 1;
                }
            }
        }

        let ends = [items[0].len()..items[0].len(), items[1].len()..items[1].len()];
        let mut done = [0, 0];
        for [old, new] in git::hunks(&keys[0], &keys[1])?.into_iter().chain([ends]) {
            for (old, new) in items[0][done[0]..old.start].iter().zip(&items[1][done[1]..]) {
                match (*old, *new) {
                    (Item::Member(old), Item::Member(new)) => {
                        self.member([Some(&members[0][old]), Some(&members[1][new])], place)?
                    }
                    (Item::Row(old), Item::Row(new)) => self.push(Some(old), Some(new), None, place),
                    _ => {}
                }
            }
            done = [old.end, new.end];

            // Old rows keep their order, and each new one comes at the first place that it can.
            let is_row = |item: &Item| matches!(item, Item::Row(_));
            let rows = |items: &[Item]| -> Vec<_> {
                items.iter().map_while(|item| if let Item::Row(row) = item { Some(*row) } else { None }).collect()
            };
            let mut old = &items[0][old];
            let mut new = &items[1][new];
            while !old.is_empty() || !new.is_empty() {
                if old.first().is_some_and(is_row) || new.first().is_some_and(is_row) {
                    let gone = rows(old);
                    let come = rows(new);
                    (old, new) = (&old[gone.len()..], &new[come.len()..]);
                    self.hunk(&gone, &come, place);
                }
                while let [Item::Member(number), rest @ ..] = old {
                    self.member([Some(&members[0][*number]), partners[*number].map(|it| &members[1][it])], place)?;
                    old = rest;
                }
                while let [Item::Member(number), rest @ ..] = new {
                    if !partners.contains(&Some(*number)) {
                        self.member([None, Some(&members[1][*number])], place)?;
                    }
                    new = rest;
                }
            }
        }
        Ok(())
    }

    fn member(&mut self, pair: [Option<&Member>; 2], outer: &RowPlace) -> Result<(), GitError> {
        self.numbers += 1;
        let is_type = pair.iter().flatten().any(|member| member.declaration.kind == Kind::Type);
        let lines = [0, 1].map(|side| {
            let rows = self.rows[side];
            pair[side].map_or(0..0, |it| rows[it.rows.start].lines.start..rows[it.rows.end - 1].lines.end)
        });
        let place = RowPlace {
            method: (!is_type).then_some((self.numbers, lines)),
            gone: outer.gone.or(pair[1].is_none().then_some(self.numbers)),
        };
        let regions = pair.map(|member| match member {
            Some(it) => Region { rows: it.rows.clone(), members: &it.declaration.members },
            None => Region { rows: 0..0, members: &[] },
        });
        self.region(regions, &place)
    }

    /// Those that share no row with anything else. Fields stay rows, as their order matters.
    fn members<'d>(&self, side: usize, region: &Region<'d>) -> Vec<Member<'d>> {
        let rows = self.rows[side];
        let row_of = |line: &usize| rows.partition_point(|row| (row.lines.end as usize) < *line);
        let all: Vec<_> = (region.members.iter())
            .map(|it| Member { rows: row_of(it.lines.start())..row_of(it.lines.end()) + 1, declaration: it })
            .collect();
        let is_alone = |number: usize| {
            let own = &all[number].rows;
            let signs = || rows[own.clone()].iter().flat_map(|row| &row.brackets).map(|(sign, _)| *sign);
            all[number].declaration.kind != Kind::Field
                && (region.rows.start <= own.start && own.end <= region.rows.end)
                && (number == 0 || all[number - 1].rows.end <= own.start)
                && all.get(number + 1).is_none_or(|next| own.end <= next.rows.start)
                && signs().filter(|sign| *sign == b'{').count() == signs().filter(|sign| *sign == b'}').count()
        };
        let alone: Vec<_> = (0..all.len()).map(is_alone).collect();
        all.into_iter().zip(alone).filter_map(|(member, is_alone)| is_alone.then_some(member)).collect()
    }

    /// For each old member, the new one that it has become.
    fn partners(&self, [old, new]: &[Vec<Member>; 2]) -> Vec<Option<usize>> {
        type Match<'a> = &'a dyn Fn(&Member, &Member) -> bool;
        let [old_rows, new_rows] = self.rows;
        let keys = |rows: &[Row]| -> Vec<_> {
            rows.iter().filter(|row| row.tokens.len() > 1).map(|row| java::checksum(&row.tokens)).collect()
        };
        let tokens = |rows: &[Row]| Vec::from_iter(rows.iter().flat_map(|row| &row.tokens).copied());
        let rules: [Match; 3] = [
            &|a, b| old_rows[a.rows.start].tokens == new_rows[b.rows.start].tokens,
            &|a, b| a.declaration.names == b.declaration.names,
            &|a, b| likeness(&keys(&old_rows[a.rows.clone()]), &keys(&new_rows[b.rows.clone()])) >= ALIKE_METHODS,
        ];
        let (mut partners, mut is_taken) = (vec![None; old.len()], vec![false; new.len()]);
        for rule in rules {
            let mut pairs = Vec::new();
            for (i, a) in old.iter().enumerate().filter(|(i, _)| partners[*i].is_none()) {
                let free =
                    new.iter().enumerate().filter(|(j, b)| !is_taken[*j] && a.declaration.kind == b.declaration.kind);
                let score =
                    |b: &Member| likeness(&tokens(&old_rows[a.rows.clone()]), &tokens(&new_rows[b.rows.clone()]));
                pairs.extend(free.filter(|(_, b)| rule(a, b)).map(|(j, b)| (score(b), i, j)));
            }
            // Overloads that all lose a parameter are told apart by their bodies.
            pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (_, i, j) in pairs {
                if partners[i].is_none() && !std::mem::replace(&mut is_taken[j], true) {
                    partners[i] = Some(j);
                }
            }
        }
        partners
    }

    /// Pairs the rows that are most alike, so that a part of the hunk can be applied in its right place.
    fn hunk(&mut self, old: &[usize], new: &[usize], place: &RowPlace) {
        let [old_rows, new_rows] = self.rows;
        if old.iter().flat_map(|row| &old_rows[*row].tokens).eq(new.iter().flat_map(|row| &new_rows[*row].tokens)) {
            return old.iter().for_each(|row| self.push(Some(*row), None, None, place));
        }
        let is_one = old.len() == 1 && new.len() == 1;
        let gain = |i: usize, j: usize| {
            let a = &old_rows[old[i]];
            let b = &new_rows[new[j]];
            let likeness = if is_one { 1.0 } else { likeness(&a.tokens, &b.tokens) };
            // An import that is replaced is two changes: it has users on both sides.
            let fits = a.has_shape_of(b) && (a.declares == b.declares || !a.is_import && !b.is_import);
            if fits && likeness >= ALIKE_ROWS { likeness } else { f32::MIN }
        };
        let width = new.len() + 1;
        let is_searched = old.len() * new.len() <= MAX_PAIRS;
        let mut best = vec![0f32; if is_searched { (old.len() + 1) * width } else { 0 }];
        for (i, j) in (0..old.len()).rev().flat_map(|i| (0..new.len()).rev().map(move |j| (i, j))) {
            if !is_searched {
                break;
            }
            let paired = gain(i, j) + best[(i + 1) * width + j + 1];
            let at = i * width + j;
            best[at] = paired.max(best[at + width]).max(best[at + 1]);
        }
        self.numbers += 1;
        let hunk = Some(self.numbers);
        let mut i = 0;
        let mut j = 0;
        while i < old.len() || j < new.len() {
            let at = i * width + j;
            let (goes, comes) = match (i < old.len(), j < new.len()) {
                (true, true) if !is_searched || best[at] == best[at + width] => (true, false),
                (true, true) if best[at] == best[at + 1] => (false, true),
                both => both,
            };
            self.push(goes.then(|| old[i]), comes.then(|| new[j]), hunk, place);
            (i, j) = (i + usize::from(goes), j + usize::from(comes));
        }
    }

    fn push(&mut self, old: Option<usize>, new: Option<usize>, hunk: Option<usize>, place: &RowPlace) {
        self.numbers += 1;
        let (number, method) = place.method.clone().unzip();
        let declaration = place.gone.or(number).unwrap_or(self.numbers);
        self.edits.push(RowEdit { old, new, hunk, declaration, method, goes_whole: place.gone.is_some() });
    }
}

/// From 0 to 1: the share of their items that they have in common.
fn likeness<T: std::hash::Hash + Eq>(a: &[T], b: &[T]) -> f32 {
    let mut counts = HashMap::<&T, u32>::new();
    a.iter().for_each(|item| *counts.entry(item).or_default() += 1);
    let mut take = |item: &&T| counts.get_mut(*item).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
    2.0 * b.iter().filter(&mut take).count() as f32 / (a.len() + b.len()).max(1) as f32
}
