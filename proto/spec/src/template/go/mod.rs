//! Go templates, as KUDO renders them.

mod arguments;
mod format;
mod kudo;
mod sprig;
#[cfg(test)]
mod tests;
mod tree;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use gotmpl::parse::{DefineNode, ListNode, Parser};
use gotmpl::{MissingKey, Template, TemplateError, Value};
pub use kudo::stamp_configuration;

use super::file::objects::Verbatim;
use super::file::{Fault, Lines, Printed};
use crate::JsonMap;
use crate::limits::{RENDERED_BYTES, TEMPLATE_FUEL};

/// The name of a file's own tree, which no `define` can spell by chance.
const MAIN: &str = "\0";

/// Whose Go templates a text is.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum GoDialect {
    /// It sees KUDO's variables, and a missing key is an error.
    Kudo,
    /// It sees the context as it is, and a missing key has no value.
    Plain,
    /// As [`Self::Plain`], with actions between `${{` and `}}`.
    Dollar,
}

pub(super) fn render_text(
    source: &str,
    dialect: GoDialect,
    context: &serde_json::Value,
) -> Result<String, Fault> {
    let data = if dialect == GoDialect::Kudo {
        kudo::variables(context)
    } else {
        format::from_json(context)
    };
    Ok(print(source, dialect, &data)?.text)
}

pub(super) fn render(source: &str, context: &serde_json::Value) -> Result<Vec<JsonMap>, Fault> {
    let mut objects =
        print(source, GoDialect::Kudo, &kudo::variables(context))?.objects(&Verbatim)?;
    for object in &mut objects {
        kudo::decorate(object, context);
    }
    Ok(objects)
}

pub(super) fn check(source: &str) -> Result<(), Fault> {
    parse(source, GoDialect::Kudo).map(drop)
}

fn parse(source: &str, dialect: GoDialect) -> Result<(ListNode, Vec<DefineNode>), Fault> {
    let open = if dialect == GoDialect::Dollar { "${{" } else { "{{" };
    let parsed = Parser::new(source, open, "}}").and_then(Parser::parse);
    let (mut main, mut defined) = parsed.map_err(|error| fault(error, None))?;
    let lines = Lines::of(source);
    tree::prepare(&mut main, source, &lines)?;
    defined.iter_mut().try_for_each(|define| tree::prepare(&mut define.body, source, &lines))?;
    Ok((main, defined))
}

fn print(source: &str, dialect: GoDialect, data: &Value) -> Result<Printed, Fault> {
    let (main, defined) = parse(source, dialect)?;
    let mut output = Output { printed: Printed::default(), place: Arc::default() };
    let place = output.place.clone();
    let mut template = Template::new("")
        .missing_key(if dialect == GoDialect::Kudo {
            MissingKey::Error
        } else {
            MissingKey::Invalid
        })
        .max_range_iters(TEMPLATE_FUEL)
        .funcs(sprig::FUNCTIONS.clone())
        .func(tree::PRINT, |values| Ok(values.first().map_or(Value::Nil, format::action)))
        .func(tree::PLACE, move |values| {
            place.store(values.first().and_then(Value::as_int).unwrap_or(0), Ordering::Relaxed);
            Ok(Value::String("".into()))
        })
        .add_parse_tree(MAIN, main);
    for define in defined {
        template = template.add_parse_tree(&define.name, define.body);
    }
    match template.execute_template_fmt(&mut output, MAIN, data) {
        Ok(()) => Ok(output.printed),
        Err(error) => Err(fault(error, Some(output.line()))),
    }
}

struct Output {
    printed: Printed,
    /// The last argument of [`tree::PLACE`].
    place: Arc<AtomicI64>,
}

impl Output {
    fn line(&self) -> usize {
        self.place.load(Ordering::Relaxed).unsigned_abs() as usize
    }
}

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.printed.text.len() + text.len() > RENDERED_BYTES {
            return Err(fmt::Error);
        }
        if self.place.load(Ordering::Relaxed) < 0 {
            self.printed.push_source(text, self.line());
        } else {
            self.printed.push_value(text, self.line());
        }
        Ok(())
    }
}

fn fault(error: TemplateError, line: Option<usize>) -> Fault {
    let message = match error {
        TemplateError::Parse { line, message, .. } | TemplateError::Lex { line, message, .. } => {
            return Fault::at(line, format!("not a valid Go template: {message}"));
        }
        TemplateError::Exec(message) => message,
        TemplateError::MissingKey { key } => format!("`.{key}` is not defined"),
        TemplateError::Write => {
            format!("it renders to more than the limit of {} MiB", RENDERED_BYTES >> 20)
        }
        TemplateError::RangeIterLimit => {
            format!("its loops are over the limit of {TEMPLATE_FUEL} rounds")
        }
        other => other.to_string(),
    };
    Fault { line, message }
}
