//! Foreign values on their way into a task's spec, where text is a template.

use std::collections::BTreeMap;

use serde_json::Value;

/// The same value in a form that no template engine changes.
pub fn literal(value: Value) -> Value {
    Term::fixed(value).template
}

/// A value, written both ways: a map that is merged at run time has to be one expression.
#[derive(Clone, PartialEq)]
pub struct Term {
    /// As it stands in a spec.
    pub template: Value,
    /// As it stands inside `{{ }}`.
    expression: String,
}

pub enum Piece {
    Text(String),
    Expression(String),
}

impl Term {
    pub fn fixed(value: Value) -> Self {
        Self::with(value, &mut |text| vec![Piece::Text(text)])
    }

    pub fn expression(expression: String) -> Self {
        Self { template: format!("{{{{ {expression} }}}}").into(), expression }
    }

    pub fn into_expression(self) -> String {
        self.expression
    }

    /// A value in whose texts `split` finds the placeholders.
    pub fn with(value: Value, split: &mut impl FnMut(String) -> Vec<Piece>) -> Self {
        match value {
            Value::String(text) => Self::joined(split(text)),
            Value::Array(items) => {
                let terms: Vec<_> = items.into_iter().map(|it| Self::with(it, split)).collect();
                let parts: Vec<_> = terms.iter().map(|term| term.expression.as_str()).collect();
                let expression = format!("[{}]", parts.join(", "));
                Self { template: terms.into_iter().map(|term| term.template).collect(), expression }
            }
            Value::Object(map) => {
                Self::map(map.into_iter().map(|(key, it)| (key, Self::with(it, split))).collect())
            }
            Value::Null => Self { template: Value::Null, expression: "none".into() },
            other => Self { expression: other.to_string(), template: other },
        }
    }

    fn map(terms: BTreeMap<String, Self>) -> Self {
        let pair = |(key, term): (&String, &Self)| format!("{}: {}", quoted(key), term.expression);
        let expression = format!("{{ {} }}", terms.iter().map(pair).collect::<Vec<_>>().join(", "));
        Self {
            template: terms.into_iter().map(|(key, it)| (key, it.template)).collect(),
            expression,
        }
    }

    fn joined(mut pieces: Vec<Piece>) -> Self {
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        let expression = |piece: &Piece| match piece {
            Piece::Text(text) => quoted(text),
            Piece::Expression(expression) => format!("({expression} | string)"),
        };
        let template = match &pieces[..] {
            [] => return Self { template: "".into(), expression: quoted("") },
            [Piece::Expression(whole)] => return Self::expression(whole.clone()),
            [Piece::Text(text)] if !text.contains("{{") && !text.contains("{%") => text.clone(),
            _ => (pieces.iter().enumerate())
                .map(|(index, piece)| match piece {
                    Piece::Text(text) => escaped(text, index + 1 < pieces.len()),
                    Piece::Expression(expression) => format!("{{{{ {expression} }}}}"),
                })
                .collect(),
        };
        let expression = pieces.iter().map(expression).collect::<Vec<_>>().join(" ~ ");
        Self { template: template.into(), expression }
    }
}

/// Prints the braces that would open a tag. Unlike a `raw` block, this may span a command's words.
fn escaped(mut text: &str, before_tag: bool) -> String {
    let mut safe = String::new();
    while let Some(start) = text.find('{') {
        let rest = text[start..].trim_start_matches('{');
        let braces = &text[start..text.len() - rest.len()];
        safe += &text[..start];
        if braces.len() > 1 || rest.starts_with(['%', '#']) || rest.is_empty() && before_tag {
            safe += &format!("{{{{ '{braces}' }}}}");
        } else {
            safe += braces;
        }
        text = rest;
    }
    safe + text
}

fn quoted(text: &str) -> String {
    // Single quotes need no backslashes in the YAML around them.
    if text.contains(|c: char| c.is_control() || "'\\".contains(c)) {
        Value::from(text).to_string()
    } else {
        format!("'{text}'")
    }
}

/// The expression for the member `name` of `parent`.
pub fn member(parent: &str, name: &str) -> String {
    let plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain { format!("{parent}.{name}") } else { format!("{parent}[{}]", quoted(name)) }
}

/// A map that several sources fill, of which the later wins.
#[derive(Clone, Default)]
pub struct Layers {
    /// The expression for all up to the last source whose keys are known only at run time.
    beneath: Option<String>,
    named: BTreeMap<String, Term>,
}

impl Layers {
    /// Gives what it replaces.
    pub fn set(&mut self, name: String, term: Term) -> Option<Term> {
        self.named.insert(name, term)
    }

    /// Lays the map that `expression` gives over all that is there.
    pub fn spread(&mut self, expression: String) {
        let beneath = std::mem::take(self).merged();
        self.beneath = Some(over(beneath, expression));
    }

    pub fn into_term(self) -> Term {
        match self.beneath {
            None => Term::map(self.named),
            Some(_) => Term::expression(self.merged().unwrap_or_default()),
        }
    }

    fn merged(self) -> Option<String> {
        if self.named.is_empty() {
            return self.beneath;
        }
        Some(over(self.beneath, Term::map(self.named).expression))
    }
}

fn over(beneath: Option<String>, above: String) -> String {
    beneath.map_or(above.clone(), |beneath| format!("dict({beneath}, **{above})"))
}
