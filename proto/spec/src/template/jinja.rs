//! The Jinja engine, and one compiled template of a field.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use minijinja::machinery::{self, ast::Stmt};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde, StringInput, ValueKind};
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, Expression, OutputSpanKind, State, UndefinedBehavior,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::ROOTS;
use super::nesting::check_nesting;
use super::reads::{Need, Read, Uses};
use super::{comparison, lookups};
use crate::cache::Cache;
use crate::limits::{DOCUMENT_DEPTH, RENDERED_BYTES, TASKS, TEMPLATE_FUEL};

const NAME: &str = "template";
const KEPT_CODE: usize = 512;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    if let Ok(syntax) = SyntaxConfig::builder().keep_trailing_newline(true).build() {
        engine.set_syntax(syntax);
    }
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_auto_escape_callback(|_| AutoEscape::None);
    engine.set_fuel(Some(TEMPLATE_FUEL));
    engine.set_recursion_limit(100);
    // Makes an error name the expression that was undefined.
    engine.set_debug(true);
    engine.remove_global("debug");
    engine.set_formatter(|out, _, value| match value.as_str() {
        Some(text) => Ok(out.write_str(text)?),
        None if value.is_undefined() => Ok(()),
        None => Ok(out.write_str(&print(value)?)?),
    });
    engine.add_filter("string", print);
    engine.add_filter("strings", strings);
    engine.add_filter("join", join);
    comparison::install(&mut engine);
    super::truth::install(&mut engine);
    engine
});

/// A map with each value as text, and without those that are none.
fn strings(map: &minijinja::Value) -> Result<minijinja::Value, minijinja::Error> {
    let mut texts = std::collections::BTreeMap::new();
    for key in map.try_iter()? {
        let value = map.get_item(&key)?;
        if !value.is_none() {
            texts.insert(key.to_string(), print(&value)?);
        }
    }
    Ok(texts.into())
}

/// The values that templates read.
pub(super) struct Scope(pub minijinja::Value);

impl Scope {
    pub(super) fn new(context: &Value) -> Self {
        Self(Serde(context).into())
    }
}

/// A template that is known to be sound.
#[derive(Debug, PartialEq)]
pub(super) struct Template {
    source: String,
    /// Where the expression lies, when the template is one expression and nothing else.
    whole: Option<Range<usize>>,
    /// The source with its comparisons checked, if it has any.
    twin: Option<String>,
    pub reads: Vec<Read>,
    /// See [`lookups::count`].
    pub lookups: Option<usize>,
}

impl Template {
    pub(super) fn compile(source: &str) -> Result<Arc<Self>, String> {
        static COMPILED: Cache<Template> = Cache::new(TASKS);
        COMPILED.get(source, || Self::new(source))
    }

    fn new(source: &str) -> Result<Self, String> {
        let invalid = |error: Error| {
            let detail = syntax_detail(&error, source);
            let hint = "; to keep braces as text, put them between {% raw %} and {% endraw %}";
            let foreign =
                ["{{.", "{{ .", "{{json", "${", "{#"].iter().any(|mark| source.contains(mark));
            format!("not a valid template: {detail}{}", if foreign { hint } else { "" })
        };
        check_nesting(source, ENGINE.syntax())?;
        let tree = machinery::parse(source, NAME, ENGINE.syntax().clone()).map_err(invalid)?;
        let mut uses = Uses::default();
        uses.statement(&tree, Need::Always);
        check_features(&uses)?;

        // The engine could tell the names apart, but only by compiling, which evaluates constants.
        let is_own =
            |name: &str| uses.bound.contains(name) || ENGINE.globals().any(|it| it.0 == name);
        let mut reads = uses.reads;
        reads.retain(|read| !is_own(&read.path[0]) || ROOTS.contains(&&*read.path[0]));
        // Where a variable of the template hides a root, a read may mean either.
        for read in reads.iter_mut().filter(|read| is_own(&read.path[0])) {
            read.need = Need::Defaulted;
        }

        let is_whole =
            matches!(&tree, Stmt::Template(all) if matches!(all.children[..], [Stmt::EmitExpr(_)]));
        let whole = is_whole.then(|| {
            let start = source.find("{{")? + 2;
            let inner = source.get(start..source.rfind("}}")?)?;
            let (before, after) = (inner.starts_with(['-', '+']), inner.ends_with(['-', '+']));
            Some(start + usize::from(before)..start + inner.len() - usize::from(after))
        });
        Ok(Self {
            source: source.to_owned(),
            whole: whole.flatten(),
            twin: comparison::twin(source, ENGINE.syntax()),
            reads,
            lookups: lookups::count(&tree),
        })
    }

    /// The engine's code takes tens of kilobytes however short the template is, so only that of
    /// the templates in recent use is kept.
    fn code(source: &str) -> Result<Arc<Environment<'static>>, String> {
        static CODE: Cache<Environment> = Cache::new(KEPT_CODE);
        CODE.get(source, || {
            let mut engine = ENGINE.clone();
            engine.add_template_owned(NAME, source.to_owned()).map_err(explain)?;
            Ok(engine)
        })
    }

    /// Any other error is left to the template itself, which explains it in its own words.
    fn check_comparisons(&self, scope: &Scope) -> Result<(), String> {
        let Some(Ok(code)) = self.twin.as_deref().map(Self::code) else {
            return Ok(());
        };
        let twin = code.get_template(NAME);
        match twin.and_then(|twin| twin.render(scope.0.clone())) {
            Err(error) if comparison::mismatch(&error).is_some() => Err(explain(error)),
            _ => Ok(()),
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.whole.is_some()
    }

    /// Whether it opens with a `{% %}` tag, and so may stand for nothing at all.
    pub(super) fn is_block(&self) -> bool {
        self.source.starts_with("{%")
    }

    pub(super) fn text(&self, scope: &Scope) -> Result<String, String> {
        self.check_comparisons(scope)?;
        let code = Self::code(&self.source)?;
        let template = code.get_template(NAME);
        template.and_then(|template| template.render(scope.0.clone())).map_err(explain)
    }

    /// A whole expression keeps its type; anything else is text.
    pub(super) fn value(&self, scope: &Scope) -> Result<Value, String> {
        static CODE: Cache<Expression> = Cache::new(KEPT_CODE);
        if let Some(inner) = self.whole.clone().and_then(|range| self.source.get(range)) {
            self.check_comparisons(scope)?;
            let whole = CODE
                .get(inner, || ENGINE.compile_expression_owned(inner.to_owned()))
                .map_err(explain)?;
            let value = whole.eval(scope.0.clone()).map_err(explain)?;
            // Printing an undefined value is what makes the engine say which it is.
            if !value.is_undefined() {
                return to_json(&value).map_err(explain);
            }
        }
        self.text(scope).map(Value::from)
    }

    /// Percent-encodes each value that comes after the template's own text has begun a path or query.
    pub(super) fn url(&self, scope: &Scope) -> Result<String, String> {
        self.check_comparisons(scope)?;
        let code = Self::code(&self.source)?;
        let template = code.get_template(NAME).map_err(explain)?;
        let (text, spans) = template.render_with_spans(scope.0.clone()).map_err(explain)?;
        let mut url = String::with_capacity(text.len());
        let (mut past_host, mut in_query) = (false, false);
        for span in spans {
            let piece = text.get(span.output_range()).unwrap_or_default();
            let written = self.source.get(span.source_range()).unwrap_or_default();
            if span.kind() == OutputSpanKind::Raw {
                past_host |= piece.replacen("://", "", 1).contains(['/', '?', '#']);
                in_query |= piece.contains(['?', '#']);
                url += piece;
            } else if past_host && !in_query && piece == ".." {
                return Err("a value in a URL's path cannot be `..`".into());
            } else if past_host && !written.ends_with("urlencode") {
                url.extend(utf8_percent_encode(piece, RESERVED));
            } else {
                url += piece;
            }
        }
        Ok(url)
    }
}

/// The engine does not say which character it did not expect, and a pasted one may be invisible.
pub(super) fn syntax_detail(error: &Error, source: &str) -> String {
    let detail = error.detail().unwrap_or("syntax error");
    let found = error.range().and_then(|range| source.get(range.start..)?.chars().next());
    match found.filter(|_| detail == "unexpected character") {
        Some(c) => format!("{detail} `{c}` (U+{:04X})", u32::from(c)),
        None => detail.to_owned(),
    }
}

fn check_features(uses: &Uses) -> Result<(), String> {
    let mut state = ENGINE.empty_state();
    let is = |error: Option<Error>, kind| error.is_some_and(|error| error.kind() == kind);
    if let Some(name) = uses
        .filters
        .iter()
        .find(|name| is(state.apply_filter(name, &[]).err(), ErrorKind::UnknownFilter))
    {
        return Err(format!("unknown filter `{name}`"));
    }
    if let Some(name) = uses
        .tests
        .iter()
        .find(|name| is(state.perform_test(name, &[]).err(), ErrorKind::UnknownTest))
    {
        return Err(format!("unknown test `{name}`"));
    }
    if let Some(name) = uses.methods.first() {
        return Err(format!(
            "values have no methods such as `.{name}()`: use a filter, as in `value | upper`"
        ));
    }
    if uses.loads_templates {
        return Err("a template cannot include, import or extend another".into());
    }
    Ok(())
}

/// The engine's details can quote values, so only those known to quote the template are kept.
pub(super) fn explain(error: Error) -> String {
    if let Some(message) = comparison::mismatch(&error) {
        return message.to_owned();
    }
    match (error.kind(), error.detail()) {
        (ErrorKind::UndefinedError, Some(detail)) => detail.to_owned(),
        (ErrorKind::OutOfFuel, _) => "the template is over the limit on work and output size".into(),
        (ErrorKind::InvalidOperation, _) => "invalid operation: a filter or operator was given a value that it cannot take; `| int` makes a number of text".into(),
        (kind, _) => kind.to_string(),
    }
}

/// Booleans print as `true`, none as nothing, and lists and maps as JSON.
fn print(value: &minijinja::Value) -> Result<String, Error> {
    to_json(value).map(into_text)
}

/// The engine's own filter, with booleans spelled as everywhere else.
fn join(
    state: &mut State,
    items: &minijinja::Value,
    joiner: Option<StringInput<'_>>,
    attribute: Option<&str>,
    options: Kwargs,
) -> Result<minijinja::Value, Error> {
    let Value::Array(mut list) = to_json(items)? else {
        return minijinja::filters::join(state, items, joiner, attribute, options);
    };
    for item in list.iter_mut().filter(|item| item.is_boolean()) {
        *item = item.to_string().into();
    }
    minijinja::filters::join(state, &Serde(list).into(), joiner, attribute, options)
}

pub(super) fn into_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub(super) fn to_json(value: &minijinja::Value) -> Result<Value, Error> {
    copy(value, 0, &mut { RENDERED_BYTES })
}

/// Lists can share their items, so one that cost little fuel may still be vast: `room` bounds it.
fn copy(value: &minijinja::Value, depth: usize, room: &mut usize) -> Result<Value, Error> {
    let left = room.checked_sub(value.as_str().map_or(0, str::len) + 2);
    *room = left.filter(|_| depth <= 2 * DOCUMENT_DEPTH).ok_or(ErrorKind::OutOfFuel)?;
    let mut child = |value: &minijinja::Value| copy(value, depth + 1, room);
    match value.kind() {
        ValueKind::Undefined => {
            Err(Error::new(ErrorKind::UndefinedError, "a value in the expression is undefined"))
        }
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| child(&item)).collect()
        }
        ValueKind::Map => {
            let entry = |key| Ok((into_text(child(&key)?), child(&value.get_item(&key)?)?));
            value.try_iter()?.map(entry).collect()
        }
        _ => serde_json::to_value(value).map_err(|_| ErrorKind::BadSerialization.into()),
    }
}
