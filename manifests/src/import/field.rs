//! A foreign document that remembers which of its keys were read, so that none is lost unsaid.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use serde_json::Value;
use windlass_spec::{
    Origin, Position, Problem, format_duration, parse_duration,
    tree::{self, Content, Dialect, Node, Spot, same_word},
};

use super::{Notes, notes::did_you_mean};

/// What a key that no importer asked for leads to.
#[derive(Clone, Copy)]
pub enum Unread {
    Warn,
    Refuse,
    /// As `Refuse`, but for a key that only holds anchors, which count where they are used.
    RefuseUnlessAnchors,
}

/// A place in a document, which may hold nothing. A value of the wrong type is refused, and then
/// reads as absent, so that an importer goes on and all problems are reported together.
#[derive(Clone)]
pub struct Field(Rc<Place>);

struct Place {
    notes: Notes,
    file: Rc<str>,
    path: String,
    /// Where its key is; if it is absent, where its parent is.
    spot: Spot,
    node: Option<Node>,
    /// A map's values or a list's items, in order.
    children: OnceCell<Vec<Field>>,
    /// The keys that were looked for in it.
    asked: RefCell<BTreeSet<String>>,
    reading: Cell<Reading>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reading {
    None,
    /// It is expected, but what it holds has yet to be accounted for.
    Begun,
    Whole,
}

impl Field {
    pub(super) fn root(file: &str, node: Node, notes: &Notes) -> Self {
        Self::new(notes, file.into(), String::new(), node.spot, Some(node))
    }

    fn new(notes: &Notes, file: Rc<str>, path: String, spot: Spot, node: Option<Node>) -> Self {
        Self(Rc::new(Place {
            notes: notes.clone(),
            file,
            path,
            spot,
            node: node.filter(|node| !node.is_null()),
            children: OnceCell::new(),
            asked: RefCell::default(),
            reading: Cell::new(Reading::None),
        }))
    }

    /// The same place, as if it held `node`.
    pub fn holding(&self, node: Node) -> Self {
        self.below(self.0.path.clone(), self.0.spot, Some(node))
    }

    /// Whether the two are one place of one document.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub fn is_given(&self) -> bool {
        self.0.node.is_some()
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content(), Some(Content::Map(_)))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.content(), Some(Content::List(_)))
    }

    /// What it holds, which does not count as read for that.
    pub fn node(&self) -> Option<&Node> {
        self.0.node.as_ref()
    }

    /// A value of this map, which does not count as read for that.
    pub fn peek(&self, key: &str) -> Option<&Node> {
        Some(&self.0.node.as_ref()?.field(key)?.value)
    }

    /// The value of one of the format's own keys, however that is spelled.
    pub fn get(&self, key: &str) -> Self {
        self.0.asked.borrow_mut().insert(key.to_owned());
        let entries = self.map().iter().zip(self.children());
        let mut matches = entries.filter(|(entry, _)| same_word(&entry.key, key));
        let Some((_, first)) = matches.next() else {
            return self.below(self.path_of(key), self.0.spot, None);
        };
        for (entry, again) in matches {
            if entry.merged {
                again.ignore();
            } else {
                again.refuse(format!("duplicate key: this is another spelling of `{key}`"));
            }
        }
        first.begun()
    }

    /// A map whose keys are the user's own.
    pub fn entries(&self) -> Vec<(String, Self)> {
        let entries = self.map().iter().zip(self.children());
        entries.map(|(entry, child)| (entry.key.to_string(), child.begun())).collect()
    }

    pub fn items(&self) -> Vec<Self> {
        if self.is_list() {
            return self.children().iter().map(Self::begun).collect();
        }
        self.expected("a list");
        Vec::new()
    }

    pub fn required(&self) -> &Self {
        if !self.is_given() {
            self.refuse("missing");
        }
        self
    }

    pub fn text(&self) -> Option<String> {
        self.scalar("text", |text| Some(text.to_owned()))
    }

    /// As [`Self::text`], where Kubernetes takes the empty text for none.
    pub fn filled(&self) -> Option<String> {
        self.text().filter(|text| !text.is_empty())
    }

    pub fn texts(&self) -> Vec<String> {
        self.items().iter().filter_map(|item| item.required().text()).collect()
    }

    pub fn boolean(&self) -> Option<bool> {
        self.scalar("true or false", |text| tree::boolean(text).or(tree::yaml_boolean(text)))
    }

    pub fn is_true(&self) -> bool {
        self.boolean() == Some(true)
    }

    pub fn integer(&self) -> Option<i64> {
        self.scalar("a whole number", tree::whole_number)
    }

    /// A duration, as a manifest spells it.
    pub fn duration(&self) -> Option<String> {
        self.scalar("a duration such as 90s", |text| parse_duration(text).ok().map(format_duration))
    }

    pub fn choice(&self, words: &[&'static str]) -> Option<&'static str> {
        let find = |text: &str| words.iter().copied().find(|word| same_word(word, text.trim()));
        let several = if words.len() > 1 { "one of " } else { "" };
        self.scalar(&format!("{several}{}", words.join(", ")), find)
    }

    /// All that it holds, as a free-form value.
    pub fn value(&self) -> Value {
        self.value_in(Dialect::Kubernetes)
    }

    /// As [`Self::value`], for a file that is no Kubernetes object.
    pub fn value_in(&self, dialect: Dialect) -> Value {
        self.ignore();
        self.0.node.as_ref().map_or(Value::Null, |node| node.free_form(dialect))
    }

    /// Passes over what says nothing about the work, such as a server's bookkeeping.
    pub fn ignore(&self) {
        self.0.reading.set(Reading::Whole);
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.ignore();
        self.remark(message);
    }

    /// A warning after which what it holds still has to be read.
    pub fn remark(&self, message: impl Into<String>) {
        self.0.notes.warn(self.problem(message.into()));
    }

    pub fn refuse(&self, message: impl Into<String>) {
        self.ignore();
        self.0.notes.refuse(self.problem(message.into()));
    }

    /// Warns, if it holds anything, that the work is done without it.
    pub fn leave_out(&self, why: impl std::fmt::Display) {
        self.ignore();
        if !self.is_empty() {
            self.warn(format!("left out: {why}"));
        }
    }

    /// Refuses it if it holds anything, since the work would differ without it.
    pub fn unsupported(&self, why: impl std::fmt::Display) {
        self.ignore();
        if !self.is_empty() {
            self.refuse(format!("cannot be carried over: {why}"));
        }
    }

    /// Names every key below that has not been read.
    pub fn finish(&self, unread: Unread) {
        if self.0.reading.get() == Reading::Whole {
            return;
        }
        let asked = self.0.asked.borrow();
        for (index, child) in self.children().iter().enumerate() {
            if child.0.reading.get() != Reading::None {
                child.finish(unread);
                continue;
            }
            let advice = match self.content() {
                Some(Content::Map(entries)) => did_you_mean(&entries[index].key, &*asked),
                _ => None,
            };
            match unread {
                Unread::Warn => {
                    child.warn(format!("unknown key, left out{}", advice.unwrap_or_default()));
                }
                Unread::RefuseUnlessAnchors if child.node().is_some_and(holds_only_anchors) => {}
                Unread::Refuse | Unread::RefuseUnlessAnchors => child.refuse(format!(
                    "unknown key{}",
                    advice.as_deref().unwrap_or(", which may matter: remove it if it does not")
                )),
            }
        }
    }

    pub(super) fn file(&self) -> &str {
        &self.0.file
    }

    pub(super) fn notes(&self) -> &Notes {
        &self.0.notes
    }

    pub(super) fn origin(&self) -> Origin {
        let origin = |node| Origin::new(self.file().into(), node);
        self.0.node.clone().map(origin).unwrap_or_default()
    }

    fn content(&self) -> Option<&Content> {
        Some(&self.0.node.as_ref()?.content)
    }

    /// Whether it is absent, or has no text, keys or items.
    pub fn is_empty(&self) -> bool {
        match self.content() {
            Some(Content::Scalar { text, .. }) => text.is_empty(),
            _ => self.children().is_empty(),
        }
    }

    fn map(&self) -> &[tree::Entry] {
        if let Some(Content::Map(entries)) = self.content() {
            return entries;
        }
        self.expected("a map of keys and values");
        &[]
    }

    fn scalar<T>(&self, what: &str, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let value = read(self.0.node.as_ref()?.text().or_else(|| {
            self.expected(what);
            None
        })?);
        if value.is_none() {
            self.expected(what);
        }
        value
    }

    /// Quotes no value, which may be a secret.
    fn expected(&self, what: &str) {
        if self.is_given() {
            self.refuse(format!("expected {what}"));
        }
    }

    fn children(&self) -> &[Self] {
        self.0.children.get_or_init(|| match self.content() {
            Some(Content::Map(entries)) => (entries.iter())
                .map(|it| self.below(self.path_of(&it.key), it.spot, Some(it.value.clone())))
                .collect(),
            Some(Content::List(items)) => (items.iter().enumerate())
                .map(|(index, it)| {
                    self.below(format!("{}[{index}]", self.0.path), it.spot, Some(it.clone()))
                })
                .collect(),
            _ => Vec::new(),
        })
    }

    fn below(&self, path: String, spot: Spot, node: Option<Node>) -> Self {
        Self::new(&self.0.notes, self.0.file.clone(), path, spot, node)
    }

    fn path_of(&self, key: &str) -> String {
        if self.0.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.0.path) }
    }

    fn begun(&self) -> Self {
        self.0.reading.set(self.0.reading.get().max(Reading::Begun));
        self.clone()
    }

    fn problem(&self, message: String) -> Problem {
        let Spot { line, column } = self.0.spot;
        let position = Some(Position { file: self.file().to_owned(), line, column });
        Problem { position, field: self.0.path.clone(), message }
    }
}

fn holds_only_anchors(node: &Node) -> bool {
    let children: Vec<_> = match &node.content {
        Content::Map(entries) => entries.iter().map(|it| &it.value).collect(),
        Content::List(items) => items.iter().collect(),
        Content::Scalar { .. } => Vec::new(),
    };
    node.is_anchor || !children.is_empty() && children.into_iter().all(holds_only_anchors)
}
