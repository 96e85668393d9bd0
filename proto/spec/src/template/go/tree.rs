//! Checks a parsed template, and adds what the engine lacks: lines for errors, Go's way to print
//! numbers, and functions that change a dict.

use std::mem;

use gotmpl::parse::{
    ActionNode, CommandNode, DefineNode, Expr, ListNode, Node, Number, PipeNode, Pos,
};

use super::sprig;
use crate::template::file::{Fault, Lines};

/// Called before each node with its line, which is negative for the template's own text.
pub(super) const PLACE: &str = "<place>";
/// Called on each value that an action prints.
pub(super) const PRINT: &str = "<print>";

pub(super) fn prepare(list: &mut ListNode, source: &str, lines: &Lines) -> Result<(), Fault> {
    for mut node in mem::take(&mut list.nodes) {
        let line = match &mut node {
            Node::Text(text) => {
                // Its position is from before `-}}` trimmed it.
                let trimmed = source.get(text.pos.offset..).and_then(|rest| rest.find(&*text.text));
                -(lines.at(text.pos.offset + trimmed.unwrap_or(0)) as i64)
            }
            Node::Action(action) => {
                pipeline(&mut action.pipe)?;
                if action.pipe.decl.is_empty() {
                    action.pipe.commands.push(call(action.pos, PRINT, None));
                }
                action.pos.line as i64
            }
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                pipeline(&mut branch.pipe)?;
                prepare(&mut branch.body, source, lines)?;
                branch.else_body.iter_mut().try_for_each(|body| prepare(body, source, lines))?;
                branch.pipe.pos.line as i64
            }
            Node::Template(template) => {
                template.pipe.iter_mut().try_for_each(pipeline)?;
                template.pos.line as i64
            }
            Node::List(inner) => {
                prepare(inner, source, lines)?;
                inner.pos.line as i64
            }
            Node::Define(DefineNode { pos, .. }) | Node::Break(pos) | Node::Continue(pos) => {
                pos.line as i64
            }
        };
        let pos = list.pos;
        let commands = vec![call(pos, PLACE, Some(Expr::Number(pos, Number::Int(line))))];
        let pipe = PipeNode { pos, decl: Vec::new(), commands, is_assign: false };
        list.nodes.extend([Node::Action(ActionNode { pos, pipe }), node]);
    }
    Ok(())
}

fn call(pos: Pos, function: &str, argument: Option<Expr>) -> CommandNode {
    let function = Expr::Identifier(pos, function.into());
    CommandNode { pos, args: [function].into_iter().chain(argument).collect() }
}

/// The engine's values never change, so `set $d "k" 1` becomes `($d = set $d "k" 1)`.
fn pipeline(pipe: &mut PipeNode) -> Result<(), Fault> {
    for mut command in mem::take(&mut pipe.commands) {
        command.args.iter_mut().try_for_each(expression)?;
        let pos = command.pos;
        let changed = match &command.args[..] {
            [Expr::Identifier(_, name), target, ..] => match (name.as_str(), target) {
                (
                    "set" | "unset" | "merge" | "mergeOverwrite" | "mustMerge"
                    | "mustMergeOverwrite",
                    Expr::Variable(_, variable, fields),
                ) if fields.is_empty() => Some(variable.clone()),
                ("set" | "unset", Expr::Dot(_) | Expr::Field(..) | Expr::Variable(..)) => {
                    let message = format!(
                        "`{name}` changes only a variable: write `$d := ...`, then `{name} $d ...`"
                    );
                    return Err(Fault::at(pos.line, message));
                }
                _ => None,
            },
            _ => None,
        };
        pipe.commands.push(command);
        if let Some(variable) = changed {
            let commands = mem::take(&mut pipe.commands);
            let inner = PipeNode { pos, decl: vec![variable], commands, is_assign: true };
            pipe.commands.push(CommandNode { pos, args: vec![Expr::Pipe(pos, inner)] });
        }
    }
    Ok(())
}

fn expression(expr: &mut Expr) -> Result<(), Fault> {
    match expr {
        Expr::Identifier(pos, name) => {
            sprig::check_name(name).map_err(|why| Fault::at(pos.line, why))
        }
        Expr::Pipe(_, pipe) => pipeline(pipe),
        Expr::Chain(_, inner, _) => expression(inner),
        _ => Ok(()),
    }
}
