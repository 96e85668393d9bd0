//! Finds the operands of `and`, `or`, `not` and the like in a template's text, to rewrite them. The
//! engine's own operators cannot be replaced.

use std::ops::Range;

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

/// One value, or several that comparisons join, within one pair of brackets.
pub(super) struct Operand<'a> {
    pub extent: Range<usize>,
    /// The operators, with their places.
    pub comparisons: Vec<(Range<usize>, &'a str)>,
    /// `and`, `or`, `not` or `if` asks whether it is true.
    pub is_tested: bool,
}

/// An operand whose end has not come yet.
#[derive(Default)]
struct Chain<'a> {
    extent: Option<Range<usize>>,
    comparisons: Vec<(Range<usize>, &'a str)>,
    is_tested: bool,
}

impl<'a> Chain<'a> {
    fn extend(&mut self, token: &Range<usize>) {
        self.extent.get_or_insert(token.clone()).end = token.end;
    }

    fn end(&mut self, found: &mut Vec<Operand<'a>>) {
        let Self { extent, comparisons, is_tested } = std::mem::take(self);
        found.extend(extent.map(|extent| Operand { extent, comparisons, is_tested }));
    }
}

/// Those of a valid template.
pub(super) fn find<'a>(source: &'a str, syntax: &SyntaxConfig) -> Vec<Operand<'a>> {
    let mut found = Vec::new();
    let (mut chain, mut outer) = (Chain::default(), Vec::new());
    let (mut previous, mut in_loop_target, mut negation) = (None, false, None);
    for (token, span) in tokenize(source, false, syntax.clone()).map_while(Result::ok) {
        let mut at = span.start_offset as usize..span.end_offset as usize;
        let is_name = matches!(previous, Some(Token::Dot | Token::Ident("is")))
            || matches!(previous, Some(Token::Ident("not")))
                && chain.extent.is_some()
                && negation.is_none();
        let mut operator = None;
        match token {
            Token::Ident(_) if is_name => chain.extend(&at),
            Token::Ident(tag) if matches!(previous, Some(Token::BlockStart)) => {
                in_loop_target = tag == "for";
            }
            Token::Ident("in") if in_loop_target => {
                in_loop_target = false;
                chain.end(&mut found);
            }
            // After an operand, it can only begin `not in`.
            Token::Ident("not") if chain.extent.is_some() => negation = Some(at.start),
            Token::Ident("in") => {
                operator = Some(if negation.is_some() { "not in" } else { "in" });
                at.start = negation.take().unwrap_or(at.start);
            }
            Token::Eq | Token::Ne | Token::Lt | Token::Lte | Token::Gt | Token::Gte => {
                operator = source.get(at.clone());
            }
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                chain.extend(&at);
                outer.push(std::mem::take(&mut chain));
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                chain.end(&mut found);
                chain = outer.pop().unwrap_or_default();
                chain.extend(&at);
            }
            Token::Ident(word @ ("and" | "or" | "not" | "if")) => {
                chain.is_tested |= matches!(word, "and" | "or");
                chain.end(&mut found);
                // What follows `and` or `or` is the result, and is not tested here.
                chain.is_tested = matches!(word, "not" | "if");
            }
            Token::Ident("else")
            | Token::Comma
            | Token::Colon
            | Token::Assign
            | Token::VariableStart
            | Token::VariableEnd
            | Token::BlockStart
            | Token::BlockEnd => chain.end(&mut found),
            _ => chain.extend(&at),
        }
        if let Some(operator) = operator {
            chain.comparisons.push((at, operator));
        }
        previous = Some(token);
    }
    found
}

/// `source` with each range replaced; `None` if there is nothing to replace.
pub(super) fn edited(source: &str, mut edits: Vec<(Range<usize>, String)>) -> Option<String> {
    edits.sort_by_key(|(at, _)| (at.start, at.end));
    let (mut text, mut copied) = (String::new(), 0);
    for (at, new) in &edits {
        text.extend([source.get(copied..at.start)?, new]);
        copied = at.end;
    }
    (!edits.is_empty()).then(|| text + &source[copied..])
}
