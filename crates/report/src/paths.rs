//! How a path of regions reads in a sentence.

use crate::text::Page;

/// The user's own regions come first, and a framework's operators can nest deeply below them.
const LEADING_NAMES: usize = 3;

/// `step 3/layer 0/mlp/…/aten::mm`.
pub fn brief_path(page: &Page, path: &[String]) -> String {
    let mut names: Vec<String> = path.iter().map(|name| page.name(name)).collect();
    if names.len() > LEADING_NAMES + 2 {
        names.splice(LEADING_NAMES..names.len() - 1, ["…".into()]);
    }
    names.join("/")
}
