//! Where is a schedule's site in this version of the code? Line numbers do not carry from one version to the next, so
//! a site is found again as a patch is: by its line and the lines around it.

use std::{cmp::Reverse, collections::HashMap, io};

use crate::{
    build::Compiled,
    git::{self, File},
    model::{AnchoredSite, Digest, Schedule, Site},
};

/// How many lines of code a context has on each side of its site.
const CONTEXT_LINES: usize = 4;

/// The source of each class of the production code that some tests run on.
pub(super) struct ProductionSources<'a>(HashMap<&'a str, (&'a str, &'a File)>);

impl<'a> ProductionSources<'a> {
    pub fn of(tests: &'a Compiled) -> Self {
        let units = tests.upstream.0.iter().flat_map(|set| &set.units);
        let classes = units.flat_map(|(path, unit)| {
            unit.classes.iter().map(move |class| (class.info.name.as_str(), (&**path, &unit.source)))
        });
        Self(classes.collect())
    }

    /// The path and the contents of a class's source.
    pub fn get(&self, class: &str) -> Option<(&'a str, &'a File)> {
        self.0.get(class).copied()
    }

    /// The schedule with its sites where they are in these sources. A site that is gone gets line 0, and never fires.
    pub fn locate(&self, schedule: &Schedule) -> io::Result<Schedule> {
        let mut located = schedule.clone();
        for anchored in located.delay.iter_mut().flat_map(|it| [Some(&mut it.site), it.partner.as_mut()]).flatten() {
            self.relocate(anchored)?;
        }
        Ok(located)
    }

    fn relocate(&self, AnchoredSite { site, context, .. }: &mut AnchoredSite) -> io::Result<()> {
        let old = site.top_level_class().to_owned();
        let is_namesake = |class: &&str| class.rsplit('.').next() == old.rsplit('.').next();
        // The class may have moved to another package.
        let class = self.0.get_key_value(&*old).map(|(class, _)| *class);
        let Some(class) = class.or_else(|| self.0.keys().copied().filter(is_namesake).min()) else {
            site.line = 0;
            return Ok(());
        };
        let (path, file) = self.0[class];
        site.class = site.class.replacen(&old, class, 1);
        site.path = path.into();
        site.line = CodeLines::of(&file.read()?).find(context, site.line).unwrap_or(0);
        Ok(())
    }
}

/// The lines of a source that hold code: their numbers, and checksums that leave out white space and comments.
pub(super) struct CodeLines(Vec<(u32, u32)>);

impl CodeLines {
    pub fn of(source: &[u8]) -> Self {
        let text = String::from_utf8_lossy(source);
        let lines = (1..).zip(text.lines()).filter_map(|(number, line)| {
            let code: String = line.split("//").next()?.split_whitespace().collect();
            let [a, b, c, d, ..] = Digest::of(&code).0;
            let is_code = !code.is_empty() && !code.starts_with("/*") && !code.starts_with('*');
            is_code.then_some((number, u32::from_be_bytes([a, b, c, d])))
        });
        Self(lines.collect())
    }

    pub fn anchor(&self, site: Site) -> AnchoredSite {
        let place = self.0.partition_point(|(number, _)| *number < site.line);
        AnchoredSite { context: self.context(place).collect(), site, skipped: 0 }
    }

    /// The checksums around a place in the list. There is a 0 for each line beyond its ends.
    fn context(&self, place: usize) -> impl Iterator<Item = u32> {
        let at = move |offset: usize| self.0.get((place + offset).checked_sub(CONTEXT_LINES)?);
        (0..=2 * CONTEXT_LINES).map(move |offset| at(offset).map_or(0, |(_, checksum)| *checksum))
    }

    /// Of the lines that equal the middle of a context, the one that has most of the rest around it. Of several, the
    /// nearest to `former`.
    fn find(&self, context: &[u32], former: u32) -> Option<u32> {
        let own = context.get(CONTEXT_LINES)?;
        let equal = self.0.iter().enumerate().filter(|(_, (_, checksum))| checksum == own);
        let best = equal.min_by_key(|(place, (number, _))| {
            let here = || self.context(*place).enumerate().filter(|(_, checksum)| *checksum != 0);
            // A line counts for more than all that are further away.
            let weight = |offset: usize| 3_usize.pow((CONTEXT_LINES - offset.abs_diff(CONTEXT_LINES)) as u32);
            let in_place = here().filter(|(offset, checksum)| context.get(*offset) == Some(checksum));
            let in_place: usize = in_place.map(|(offset, _)| weight(offset)).sum();
            let nearby = here().filter(|(_, checksum)| context.contains(checksum)).count();
            (Reverse(in_place + nearby), number.abs_diff(former))
        });
        best.map(|(_, (number, _))| *number)
    }

    /// Where one of these lines is in another version.
    pub fn carry(&self, line: u32, other: &Self) -> Option<u32> {
        let place = self.0.binary_search_by_key(&line, |(number, _)| *number).ok()?;
        other.find(&Vec::from_iter(self.context(place)), line)
    }

    /// The lines here that differ from `other`, each stretch as its first and last number. Where lines are only
    /// missing, it is the two lines around the gap.
    pub fn changed_from(&self, other: &Self) -> Result<Vec<(u32, u32)>, git::GitError> {
        let [own, theirs] = [self, other].map(|it| Vec::from_iter(it.0.iter().map(|(_, sum)| u64::from(*sum))));
        let number = |place: usize| self.0.get(place).or(self.0.last()).map_or(0, |(number, _)| *number);
        let stretches = git::hunks(&own, &theirs)?.into_iter().map(|[own, _]| match own.is_empty() {
            true => (number(own.start.saturating_sub(1)), number(own.start)),
            false => (number(own.start), number(own.end - 1)),
        });
        Ok(stretches.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "void a() {\nlock();\nx++;\n}\nvoid b() {\nlock();\ny++;\n}";

    fn moved(line: u32, new: &str) -> Option<u32> {
        let context: Vec<_> = CodeLines::of(OLD.as_bytes()).context(line as usize - 1).collect();
        CodeLines::of(new.as_bytes()).find(&context, line)
    }

    #[test]
    fn a_line_is_found_again_by_its_neighbours_and_not_by_its_number() {
        assert_eq!([moved(2, OLD), moved(6, OLD)], [Some(2), Some(6)]);
        let swapped = "/** New. */\nvoid b() {\n  lock( ); // why\nlog();\ny++;\n}\n\nvoid a() {\nlock();\nx++;\n}";
        assert_eq!([moved(2, swapped), moved(6, swapped)], [Some(9), Some(3)]);
        assert_eq!(moved(3, &OLD.replace("x++", "x--")), None);
    }

    #[test]
    fn a_change_is_its_own_lines_or_those_around_what_it_lacks() {
        let other = CodeLines::of(OLD.replace("x++", "x--").replace("y++;", "y++;\nz++;").as_bytes());
        assert_eq!(CodeLines::of(OLD.as_bytes()).changed_from(&other).unwrap(), [(3, 3), (7, 8)]);
    }
}
