//! A folder of a checkout as a workspace, in which every symbolic link leads where it did.
//!
//! A link that stays inside the folder is kept. One that leaves it gives way to a copy of its
//! target, which must be in the same checkout.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Component, Path, PathBuf},
};

use super::{Contents, Entry};

/// As in Linux.
const MOST_HOPS: usize = 40;

/// What a checkout has at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// Nothing.
    Missing,
    /// A file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link with this target.
    Link(PathBuf),
}

/// The files of a repository. Paths start at its top, and pass through no link.
pub trait Checkout {
    /// Why it cannot answer.
    type Error: From<LinkError>;

    /// What is at `path`.
    fn node(&mut self, path: &Path) -> Result<Node, Self::Error>;

    /// The files and links at or under `path` that belong in a workspace.
    fn files(&mut self, path: &Path) -> Result<Vec<PathBuf>, Self::Error>;
}

/// A link that a workspace cannot have.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the link `{}` leads to `{}`, which {}", link.display(), target.display(), match fault {
    Fault::Outside => "is outside the source and its repository",
    Fault::Dangling => "is outside the source and does not exist",
})]
pub struct LinkError {
    link: PathBuf,
    target: PathBuf,
    fault: Fault,
}

#[derive(Debug, PartialEq, Eq)]
enum Fault {
    Outside,
    Dangling,
}

/// Where a path leads.
struct Destination {
    path: PathBuf,
    node: Node,
    /// The way there goes out of the folder that is being copied.
    strays: bool,
}

/// The folder that `path` leads to, if it leads to one in the checkout.
pub fn find_folder<C: Checkout>(
    checkout: &mut C,
    path: &Path,
) -> Result<Option<PathBuf>, C::Error> {
    let found = follow(checkout, path, Path::new(""))?;
    Ok(found.filter(|it| it.node == Node::Folder).map(|it| it.path))
}

/// What the workspace of `folder` holds. Files are named by their paths in the checkout.
pub fn workspace<C: Checkout>(checkout: &mut C, folder: &Path) -> Result<Contents, C::Error> {
    let mut contents = Contents::new();
    // Where each folder is in the workspace. A second link to one leads to the first copy, which
    // also ends a circle of links.
    let mut copies = BTreeMap::from([(folder.to_owned(), PathBuf::new())]);
    let mut pending = VecDeque::from([(folder.to_owned(), PathBuf::new())]);
    while let Some((original, copy)) = pending.pop_front() {
        for path in checkout.files(&original)? {
            let name = rebase(&path, &original, &copy);
            let Node::Link(target) = checkout.node(&path)? else {
                add(&mut contents, name, Entry::File(path));
                continue;
            };
            let refusal = |fault| LinkError { link: path.clone(), target: target.clone(), fault };
            let end = follow(checkout, &path, &original)?.ok_or_else(|| refusal(Fault::Outside))?;
            if !end.strays {
                add(&mut contents, name, Entry::Link(target));
            } else if let Some((from, to)) =
                end.path.ancestors().find_map(|above| copies.get_key_value(above))
            {
                let target = relative_link(&name, &rebase(&end.path, from, to));
                add(&mut contents, name, Entry::Link(target));
            } else if end.node == Node::Missing {
                return Err(refusal(Fault::Dangling).into());
            } else {
                if end.node == Node::Folder {
                    copies.insert(end.path.clone(), name.clone());
                }
                pending.push_back((end.path, name));
            }
        }
    }
    Ok(contents)
}

/// The target by which a link at `link` leads to `end`. Both start at the same folder.
pub fn relative_link(link: &Path, end: &Path) -> PathBuf {
    let folder = link.parent().unwrap_or(link);
    let shared = folder.iter().zip(end).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(shared).map(|_| Component::ParentDir);
    let target: PathBuf = up.chain(end.components().skip(shared)).collect();
    if target.as_os_str().is_empty() { ".".into() } else { target }
}

/// `path`, which is at or under `from`, after `from` has moved to `to`.
fn rebase(path: &Path, from: &Path, to: &Path) -> PathBuf {
    to.iter().chain(path.iter().skip(from.iter().count())).collect()
}

/// Adds the folders above it too. Git keeps no other folder.
fn add(contents: &mut Contents, name: PathBuf, entry: Entry) {
    for folder in name.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty()) {
        if contents.insert(folder.to_owned(), Entry::Folder).is_some() {
            break;
        }
    }
    contents.insert(name, entry);
}

/// Resolves `path` as the system does, and notes whether a link on the way leaves `home`. Gives
/// nothing if it leaves the checkout.
fn follow<C: Checkout>(
    checkout: &mut C,
    path: &Path,
    home: &Path,
) -> Result<Option<Destination>, C::Error> {
    let mut end = Destination { path: PathBuf::new(), node: Node::Folder, strays: false };
    let mut rest = path.to_owned();
    let mut hops = 0;
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return Ok(Some(end)) };
        let mut next = parts.as_path().to_owned();
        // Past a part that is missing the names still count, since a task may create it.
        if end.node != Node::Folder {
            end.node = Node::Missing;
        }
        match part {
            Component::CurDir => {}
            Component::ParentDir if end.path.pop() => end.strays |= !end.path.starts_with(home),
            Component::Normal(name) => {
                end.path.push(name);
                if end.node == Node::Folder {
                    end.node = checkout.node(&end.path)?;
                }
            }
            _ => return Ok(None),
        }
        if let Node::Link(target) = &end.node {
            hops += 1;
            if hops > MOST_HOPS {
                return Ok(Some(Destination { node: Node::Missing, ..end }));
            }
            next = target.join(next);
            end.path.pop();
            end.node = Node::Folder;
        }
        rest = next;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line is a file, or `LINK -> TARGET`.
    struct Listed(BTreeMap<PathBuf, Node>);

    impl Checkout for Listed {
        type Error = LinkError;

        fn node(&mut self, path: &Path) -> Result<Node, LinkError> {
            let above = if self.files(path)?.is_empty() { Node::Missing } else { Node::Folder };
            Ok(self.0.get(path).cloned().unwrap_or(above))
        }

        fn files(&mut self, path: &Path) -> Result<Vec<PathBuf>, LinkError> {
            Ok(self.0.keys().filter(|it| it.starts_with(path)).cloned().collect())
        }
    }

    /// The workspace of `app`, where a file is `NAME = PATH`.
    fn app(lines: &[&str]) -> Result<Vec<String>, Fault> {
        let node = |line: &&str| match line.split_once(" -> ") {
            Some((link, target)) => (link.into(), Node::Link(target.into())),
            None => (line.into(), Node::File),
        };
        let contents = workspace(&mut Listed(lines.iter().map(node).collect()), Path::new("app"));
        let line = |(name, entry): (PathBuf, Entry)| match entry {
            Entry::Folder | Entry::PrivateMark => None,
            Entry::File(path) => Some(format!("{} = {}", name.display(), path.display())),
            Entry::Link(target) => Some(format!("{} -> {}", name.display(), target.display())),
        };
        Ok(contents.map_err(|error| error.fault)?.into_iter().filter_map(line).collect())
    }

    #[test]
    fn a_link_that_stays_inside_is_kept_even_if_it_leads_nowhere() {
        let lines = ["app/a", "app/d/b -> ../a", "app/later -> built/x", "app/self -> self"];
        assert_eq!(
            app(&lines).unwrap(),
            ["a = app/a", "d/b -> ../a", "later -> built/x", "self -> self"]
        );
    }

    #[test]
    fn a_link_that_leaves_is_followed_through_other_links() {
        let lines = [
            "app/back -> ../app/vars/a",
            "app/vars -> ../current",
            "current -> v2/",
            "top",
            "v2/a",
            "v2/b -> a",
            "v2/c -> ../top",
        ];
        assert_eq!(
            app(&lines).unwrap(),
            ["back = v2/a", "vars/a = v2/a", "vars/b -> a", "vars/c = top"]
        );
    }

    #[test]
    fn a_circle_of_links_is_copied_once() {
        let lines = ["app/d/lib -> ../../lib", "lib/home -> ../app", "lib/x"];
        assert_eq!(app(&lines).unwrap(), ["d/lib/home -> ../..", "d/lib/x = lib/x"]);
        assert_eq!(app(&["app/up -> ..", "x"]).unwrap(), ["up/app/up -> ..", "up/x = x"]);
    }

    #[test]
    fn a_link_that_cannot_be_followed_is_refused() {
        for (target, fault) in [
            ("/srv/x", Fault::Outside),
            ("../../x", Fault::Outside),
            ("missing/../../../x", Fault::Outside),
            ("../absolute", Fault::Outside),
            ("../missing", Fault::Dangling),
            ("../file/x", Fault::Dangling),
            ("../circle", Fault::Dangling),
        ] {
            let link = format!("app/link -> {target}");
            let lines = [&link, "absolute -> /srv", "circle -> circle", "file"];
            assert_eq!(app(&lines), Err(fault), "{target}");
        }
    }
}
