//! Jinja in a file. Each `{{ }}` prints a placeholder, the YAML is read, and then the values take
//! their places: so none of them is ever read as YAML.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use minijinja::machinery::{Span, Token, tokenize};
use minijinja::value::{Object, ObjectRepr, Rest};
use minijinja::{Environment, Error, OutputSpanKind, State};
use serde_json::Value;

use super::emit::{Layout, yaml};
use super::objects::Dialect;
use super::{Fault, Lines, Printed};
use crate::JsonMap;
use crate::limits::RENDERED_BYTES;
use crate::template::comparison;
use crate::template::jinja::{self, ENGINE, Scope, into_text, to_json};
use crate::template::nesting::check_nesting;

const FUNCTION: &str = "_slot";
/// What that function prints.
const MARK: &str = "\u{fdd0}";

pub(super) fn render(source: &str, context: &Value) -> Result<Vec<JsonMap>, Fault> {
    let (outline, slots) = outline(source, context)?;
    outline.objects(&slots)
}

/// The YAML that the template prints, and the values of its placeholders.
pub(super) fn outline(
    source: &str,
    context: &Value,
) -> Result<(Printed, impl Dialect + use<>), Fault> {
    let mut engine = ENGINE.clone();
    engine.add_filter("toyaml", |value: &minijinja::Value| {
        to_json(value).map(|value| minijinja::Value::from_object(Structure(value)))
    });
    // Structure is indented to where it stands, but habit from other tools adds this filter.
    engine.add_filter("indent", |state: &mut State, arguments: Rest<minijinja::Value>| {
        match arguments.first().filter(|value| value.downcast_object_ref::<Structure>().is_some()) {
            Some(structure) => Ok(structure.clone()),
            None => ENGINE.empty_state().apply_filter("indent", &arguments).and_then(|text| {
                state.consume_fuel(text.as_str().map_or(0, str::len) as u64 / 64).map(|()| text)
            }),
        }
    });
    let scope = Scope::new(context);
    rehearse(&engine, source, &scope)?;

    let (sender, values) = mpsc::channel();
    let sender = Mutex::new(sender);
    engine.add_function(FUNCTION, move |value: &minijinja::Value| -> Result<&str, Error> {
        let slot = match value.downcast_object_ref::<Structure>() {
            Some(Structure(value)) => Slot::Structure(value.clone()),
            // An `x if y` with no `else`.
            None if value.is_undefined() => Slot::Scalar(Value::Null),
            None => Slot::Scalar(to_json(value)?),
        };
        sender.lock().unwrap_or_else(PoisonError::into_inner).send(slot).ok();
        Ok(MARK)
    });
    let wrapped = wrap(source)?;
    let template = engine.template_from_str(&wrapped).map_err(fault)?;
    let (text, spans) = template.render_with_spans(scope.0.clone()).map_err(fault)?;

    let printed: Vec<Slot> = values.try_iter().collect();
    let mut slots = Slots::new(source, &printed);
    let mut printed = printed.into_iter();
    let lines = Lines::of(&wrapped);
    let mut outline = Printed::default();
    for span in spans {
        let piece = text.get(span.output_range()).unwrap_or_default();
        let line = lines.at(span.source_range().start);
        if span.kind() == OutputSpanKind::Raw {
            outline.push_source(piece, line);
        } else {
            // What is not a mark is the text of a `filter` or `call` block.
            let slot = (piece == MARK).then(|| printed.next()).flatten();
            outline
                .push_value(&slots.add(slot.unwrap_or_else(|| Slot::Scalar(piece.into()))), line);
        }
    }
    Ok((slots.lay_out(&outline), slots))
}

/// Renders the template as it is written, so that an error is about what its author sees.
fn rehearse(engine: &Environment<'static>, source: &str, scope: &Scope) -> Result<(), Fault> {
    check_nesting(source, engine.syntax())?;
    check_shell_lengths(source)?;
    if let Some(twin) = comparison::twin(source, engine.syntax())
        && let Err(error) = engine.render_str(&twin, scope.0.clone())
        && comparison::mismatch(&error).is_some()
    {
        return Err(fault(error));
    }
    if engine.render_str(source, scope.0.clone()).map_err(fault)?.len() > RENDERED_BYTES {
        return Err(
            format!("it renders to more than the limit of {} MiB", RENDERED_BYTES >> 20).into()
        );
    }
    Ok(())
}

/// A shell's `${#name}` opens a Jinja comment, which would drop all up to the next `#}`.
fn check_shell_lengths(source: &str) -> Result<(), Fault> {
    let mut tokens = tokenize(source, false, ENGINE.syntax().clone()).map_while(Result::ok);
    let ends_in_dollar = |(token, span): (Token, Span)| {
        let at = (span.end_offset as usize).checked_sub(1)?;
        let is_text = matches!(token, Token::TemplateData(_));
        (is_text && source.get(at..)?.starts_with("${#")).then_some(at)
    };
    match tokens.find_map(ends_in_dollar) {
        None => Ok(()),
        Some(at) => Err(Fault::at(
            Lines::of(source).at(at),
            "`${#` would start a Jinja comment: put the script between {% raw %} and {% endraw %}",
        )),
    }
}

fn fault(error: Error) -> Fault {
    use minijinja::ErrorKind::{
        SyntaxError, TemplateNotFound, UnknownFilter, UnknownFunction, UnknownTest,
    };
    let line = error.line();
    let message = match (error.kind(), error.detail()) {
        (SyntaxError, Some(_)) => format!(
            "not a valid Jinja template: {}; a Go template needs `engine: go`, and braces \
             stay text between {{% raw %}} and {{% endraw %}}",
            jinja::syntax_detail(&error, error.template_source().unwrap_or_default())
        ),
        (UnknownFilter | UnknownFunction | UnknownTest, Some(detail)) => detail.to_owned(),
        (TemplateNotFound, _) => "a template cannot include, import or extend another".into(),
        _ => jinja::explain(error),
    };
    Fault { line, message }
}

/// Passes each expression that prints into the file through [`FUNCTION`]. What a macro or a block
/// captures is left alone: it is a value, and reaches the file as one.
fn wrap(source: &str) -> Result<String, Fault> {
    let mut wrapped = String::new();
    let (mut copied, mut captures, mut brackets) = (0, 0usize, 0usize);
    let (mut at_keyword, mut keyword) = (false, "");
    for (token, span) in tokenize(source, false, ENGINE.syntax().clone()).map_while(Result::ok) {
        let mut insert = |at: usize, text: &str| {
            wrapped += source.get(copied..at).unwrap_or_default();
            wrapped += text;
            copied = at;
        };
        match token {
            Token::Ident(word) if at_keyword => {
                keyword = word;
                match word {
                    "macro" | "filter" | "call" | "set" => captures += 1,
                    "endmacro" | "endfilter" | "endcall" | "endset" => {
                        captures = captures.saturating_sub(1);
                    }
                    _ => {}
                }
            }
            Token::Ident("recursive") if keyword == "for" && captures == 0 => {
                let message =
                    "a recursive loop cannot print YAML: build a value, and use `| toyaml`";
                return Err(Fault::at(span.start_line as usize, message));
            }
            Token::Assign if keyword == "set" && brackets == 0 => {
                (keyword, captures) = ("", captures.saturating_sub(1));
            }
            Token::ParenOpen => brackets += 1,
            Token::ParenClose => brackets = brackets.saturating_sub(1),
            Token::BlockEnd => keyword = "",
            Token::VariableStart if captures == 0 => {
                insert(span.end_offset as usize, &format!(" {FUNCTION}(("));
            }
            Token::VariableEnd if captures == 0 => insert(span.start_offset as usize, ")) "),
            _ => {}
        }
        at_keyword = matches!(token, Token::BlockStart);
    }
    Ok(wrapped + source.get(copied..).unwrap_or_default())
}

/// What `| toyaml` gives. To any other filter it is YAML text.
#[derive(Debug)]
struct Structure(Value);

impl Object for Structure {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(yaml(&self.0, Layout::Unbroken).trim_end())
    }
}

enum Slot {
    Scalar(Value),
    Structure(Value),
}

/// The values of one file. A placeholder is `prefix`, an index and `_`.
struct Slots {
    prefix: String,
    values: Vec<Slot>,
}

impl Slots {
    /// The prefix is in none of the text that the YAML reader will see.
    fn new(source: &str, printed: &[Slot]) -> Self {
        let mut seen = source.to_owned();
        for slot in printed {
            if let Slot::Structure(value) = slot {
                seen += &value.to_string();
            }
        }
        let after =
            seen.split("slot").skip(1).map(|rest| rest.bytes().take_while(|c| *c == b'x').count());
        Self {
            prefix: format!("slot{}", "x".repeat(after.max().unwrap_or(0) + 1)),
            values: Vec::new(),
        }
    }

    fn add(&mut self, slot: Slot) -> String {
        self.values.push(slot);
        format!("{}{}_", self.prefix, self.values.len() - 1)
    }

    /// Takes what follows a prefix, and gives the slot and the text after the placeholder.
    fn after_prefix<'a>(&self, text: &'a str) -> Option<(&Slot, &'a str)> {
        let (index, rest) = text.split_once('_')?;
        Some((self.values.get(index.parse::<usize>().ok()?)?, rest))
    }

    fn whole(&self, text: &str) -> Option<&Slot> {
        let (slot, rest) = self.after_prefix(text.strip_prefix(&self.prefix)?)?;
        rest.is_empty().then_some(slot)
    }

    /// Writes out each structure that has a line to itself, so that it can join the entries or
    /// items around it.
    fn lay_out(&self, outline: &Printed) -> Printed {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let has_content = |line: &&&str| !matches!(line.trim().chars().next(), None | Some('#'));
        let lines: Vec<&str> = outline.text.split_inclusive('\n').collect();
        let mut laid = Printed::default();
        for (index, (line, origin)) in lines.iter().zip(&outline.origins).enumerate() {
            let Some(Slot::Structure(value @ (Value::Array(_) | Value::Object(_)))) =
                self.whole(line.trim())
            else {
                laid.push_value(line, *origin);
                continue;
            };
            let column = indent(line);
            let text = yaml(value, Layout::Unbroken);
            let has_neighbour = || {
                let before = lines[..index].iter().rfind(has_content);
                let after = lines[index + 1..].iter().find(has_content);
                before.into_iter().chain(after).any(|other| indent(other) >= column)
            };
            if matches!(text.trim_end(), "{}" | "[]") && has_neighbour() {
                continue;
            }
            for row in text.split_inclusive('\n') {
                laid.push_value(&(" ".repeat(column) + row), *origin);
            }
        }
        laid
    }
}

impl Dialect for Slots {
    const IS_VERBATIM: bool = false;

    fn text(&self, scalar: &str) -> String {
        let mut pieces = scalar.split(&self.prefix);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (value, rest) = match self.after_prefix(piece) {
                Some((Slot::Scalar(value), rest)) => (into_text(value.clone()), rest),
                Some((Slot::Structure(value), rest)) => {
                    (yaml(value, Layout::Unbroken).trim_end().to_owned(), rest)
                }
                None => (self.prefix.clone(), piece),
            };
            text.extend([&*value, rest]);
        }
        text
    }

    fn value(&self, scalar: &str) -> Option<Value> {
        match self.whole(scalar)? {
            Slot::Scalar(Value::Array(_) | Value::Object(_)) => None,
            Slot::Scalar(value) | Slot::Structure(value) => Some(value.clone()),
        }
    }
}
