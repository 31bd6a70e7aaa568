//! The recommended changes, less those that people have rejected, and with those that they have confirmed or added.

use serde::Serialize;
use utoipa::ToSchema;

use super::{CriticalError, SplitDiff, Units};
use crate::{
    git,
    model::{Curation, LineChange, Record, Remark, Side},
};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Edited {
    pub changes: Vec<LineChange>,
    /// For `git apply`.
    pub patch: String,
    #[serde(skip)]
    pub units: Units,
    /// Whether it differs from what was recommended, or some of that has been confirmed.
    #[serde(skip)]
    pub is_annotated: bool,
}

impl SplitDiff {
    pub fn edited(&self, record: &Record, curation: &Curation, side: Side) -> Result<Edited, CriticalError> {
        let outline = self.outline();
        let mut units = Units::new();
        let recommended = record.critical[side].iter().flat_map(|critical| &critical.changes);
        recommended.for_each(|lines| units.extend(touched(&outline, lines)));
        let unedited = units.clone();
        let mut has_confirmation = false;
        for annotation in curation.on_change(record, side) {
            has_confirmation |= matches!(annotation.remark, Remark::ConfirmChange(_));
            match &annotation.remark {
                Remark::ConfirmChange(it) | Remark::AddChange(it) => units.extend(touched(&outline, &it.change)),
                Remark::RejectChange(it) => units = &units - &touched(&outline, &it.change),
                _ => {}
            }
        }
        let patch = git::text_diff(self.base(), &self.apply(&units))?;
        Ok(Edited { changes: self.lines(&units), patch, is_annotated: has_confirmation || units != unedited, units })
    }

    pub fn units_of(&self, changes: &[LineChange]) -> Units {
        let outline = self.outline();
        changes.iter().flat_map(|lines| touched(&outline, lines)).collect()
    }

    /// Lines as a user names them, with the whole path. Without any lines, all of the file's changes are meant.
    pub fn resolve(&self, side: Side, named: &LineChange) -> Result<Vec<LineChange>, CriticalError> {
        let wanted = named.path.replace('\\', "/");
        let mut paths: Vec<_> = self.files.iter().map(|file| file.path()).collect();
        let is_whole = paths.contains(&&*wanted);
        paths.retain(|path| {
            *path == wanted || !is_whole && path.ends_with(&format!("/{}", wanted.trim_start_matches("./")))
        });
        if let [first, _, ..] = paths[..] {
            return Err(CriticalError::AmbiguousPath(wanted, first.to_owned()));
        }
        let named = LineChange { path: paths.first().map_or(wanted, ToString::to_string), ..named.clone() };
        let found: Vec<_> = match self.units_of(std::slice::from_ref(&named)).is_empty() {
            false => vec![named.clone()],
            true if named.is_of_file() => {
                self.lines(&self.all()).into_iter().filter(|it| it.path == named.path).collect()
            }
            true => Vec::new(),
        };
        if found.is_empty() {
            return Err(CriticalError::NoSuchChange(side, named.to_string().chars().take(300).collect()));
        }
        Ok(found)
    }
}

fn touched(outline: &[Vec<LineChange>], lines: &LineChange) -> Units {
    (0..outline.len()).filter(|unit| outline[*unit].iter().any(|own| own.touches(lines))).collect()
}
