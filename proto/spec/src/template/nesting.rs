//! Bounds the depth of a template's tree, which the engine builds and walks by recursion.

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use crate::limits::{EXPRESSION_OPERATORS, TEMPLATE_DEPTH};

/// Tags that have an `end` tag. So has `set`, when it has no `=`.
const BLOCKS: [&str; 9] =
    ["if", "for", "with", "filter", "macro", "call", "block", "autoescape", "set"];

/// A chain of operators, or of `elif`, is a tree as deep as it is long.
pub(super) fn check_nesting(source: &str, syntax: &SyntaxConfig) -> Result<(), String> {
    let (mut operators, mut brackets) = (0, 0usize);
    // For each open block, the levels that it and its `elif` tags take.
    let mut blocks: Vec<usize> = Vec::new();
    let (mut at_keyword, mut in_set) = (false, false);
    for (token, _) in tokenize(source, false, syntax.clone()).map_while(Result::ok) {
        match token {
            Token::Ident(keyword) if at_keyword => {
                in_set = keyword == "set";
                match (keyword, blocks.last_mut()) {
                    ("elif", Some(levels)) => *levels += 1,
                    _ if BLOCKS.contains(&keyword) => blocks.push(1),
                    _ if keyword.starts_with("end") => drop(blocks.pop()),
                    _ => {}
                }
            }
            Token::Assign if in_set && brackets == 0 => {
                in_set = false;
                blocks.pop();
            }
            Token::VariableStart | Token::BlockStart => (operators, in_set) = (0, false),
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                brackets += 1;
                operators += 1;
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                brackets = brackets.saturating_sub(1);
            }
            Token::Ident("and" | "or" | "not" | "in" | "is" | "if") => operators += 1,
            Token::Ident(_) | Token::Comma | Token::Colon => {}
            Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_) => {}
            _ => operators += 1,
        }
        at_keyword = matches!(token, Token::BlockStart);
        if operators > EXPRESSION_OPERATORS {
            return Err(format!(
                "an expression is over the limit of {EXPRESSION_OPERATORS} operators"
            ));
        }
        if brackets + blocks.iter().sum::<usize>() > TEMPLATE_DEPTH {
            return Err(format!(
                "blocks, `elif` and brackets nest deeper than the limit of {TEMPLATE_DEPTH}"
            ));
        }
    }
    Ok(())
}
