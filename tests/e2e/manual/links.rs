//! Links between the pages, and to the repository's files.

use super::{assert_none, page::Page};

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

fn resolves(page: &Page, link: &str) -> bool {
    let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.path() } else { page.path().with_file_name(file) };
    let has_anchor = || Page::read(&target).headings.iter().any(|it| anchor(it) == fragment);
    target.exists() && (fragment.is_empty() || has_anchor())
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut faults = Vec::new();
    for page in Page::all() {
        let broken = page.links.iter().filter(|it| !it.contains("://") && !resolves(&page, it));
        faults.extend(broken.map(|link| format!("{}: {link} leads nowhere", page.name)));
    }
    assert_none(&faults);
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = Page::read("README.md");
    let names = Page::all().into_iter().map(|page| page.name);
    let unlisted = names.filter(|name| *name != readme.name && !readme.links.contains(name));
    assert_none(&unlisted.collect::<Vec<_>>());
}
