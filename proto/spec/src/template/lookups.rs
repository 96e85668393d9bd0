//! Recognises the templates that are cheap whatever their values. All others are isolated.

use minijinja::machinery::ast::{BinOpKind, CallArg, Expr, Stmt, UnaryOpKind};

/// Each gives a value of about its input's size, in one pass.
const FILTERS: [&str; 9] =
    ["default", "d", "int", "float", "string", "lower", "upper", "trim", super::truth::FILTER];
const MOST: usize = 32;

/// How many values a template looks up, if it only prints, tests and compares a few.
pub(super) fn count(template: &Stmt) -> Option<usize> {
    let count = match template {
        Stmt::Template(all) => all.children.iter().map(count).sum(),
        Stmt::EmitRaw(_) => Some(0),
        Stmt::EmitExpr(emit) => of(&emit.expr),
        _ => None,
    };
    count.filter(|count| *count <= MOST)
}

fn of(expression: &Expr) -> Option<usize> {
    use BinOpKind::{Eq, Gt, Gte, Lt, Lte, Ne, ScAnd, ScOr};
    match expression {
        Expr::Const(_) => Some(0),
        Expr::Var(_) => Some(1),
        Expr::GetAttr(get) => of(&get.expr),
        Expr::GetItem(get) if matches!(get.subscript_expr, Expr::Const(_)) => of(&get.expr),
        Expr::UnaryOp(it) if matches!(it.op, UnaryOpKind::Not) => of(&it.expr),
        Expr::BinOp(it) if matches!(it.op, Eq | Ne | Lt | Lte | Gt | Gte | ScAnd | ScOr) => {
            Some(of(&it.left)? + of(&it.right)?)
        }
        Expr::Test(test)
            if matches!(test.name, "defined" | "undefined") && test.args.is_empty() =>
        {
            of(&test.expr)
        }
        Expr::Filter(filter) if FILTERS.contains(&filter.name) => {
            let argument = |argument: &CallArg| match argument {
                CallArg::Pos(value) if matches!(filter.name, "default" | "d") => of(value),
                _ => None,
            };
            let arguments: Option<usize> = filter.args.iter().map(argument).sum();
            Some(of(filter.expr.as_ref()?)? + arguments? + 1)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::jinja::Template;

    #[test]
    fn only_what_is_known_to_be_cheap_counts_as_lookups() {
        let lookups = |source| Template::compile(source).unwrap().lookups;
        assert_eq!(lookups("a {{ params.a }}:{{ outputs['b'] | default(1) }}"), Some(3));
        assert_eq!(lookups("{{ params.a == 'x' and not params.b }}"), Some(2));
        for source in [
            "{{ params.a | tojson }}",
            "{{ params.a | trim(params.b) }}",
            "{{ params.a * 9 }}",
            "{{ range(9) }}",
            "{% if params.a %}b{% endif %}",
            // The engine would work this out while it compiles.
            "{{ [0] * 999999999999 == [0] * 999999999999 }}",
        ] {
            assert_eq!(lookups(source), None, "{source}");
        }
    }
}
