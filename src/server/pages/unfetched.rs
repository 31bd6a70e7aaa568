//! What a regression's tab shows while the store has nothing for it.

use askama::Template;

use crate::store::StoredRegression;

#[derive(Template)]
#[template(path = "unfetched.html")]
pub struct UnfetchedPage {
    pub stored: StoredRegression,
    /// `timeline` or `files`.
    pub tab: &'static str,
}
