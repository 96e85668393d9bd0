//! Finds the names that a template reads, without running it.

use std::collections::BTreeSet;

use minijinja::machinery::ast::{BinOpKind, Call, CallArg, Expr, Macro, Stmt};

/// One use of a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Read {
    /// The longest static path; never empty.
    pub path: Vec<String>,
    pub need: Need,
}

/// What becomes of a read whose name is undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// It fails.
    Always,
    /// It fails if its branch is taken.
    InBranch,
    /// `default` stands in for it.
    Defaulted,
    /// `is defined` asks about it.
    Tested,
}

/// What a template uses. Its own variables are among the reads.
#[derive(Default)]
pub(super) struct Uses<'a> {
    pub reads: Vec<Read>,
    /// The names that it gives a value anywhere.
    pub bound: BTreeSet<&'a str>,
    pub filters: Vec<&'a str>,
    pub tests: Vec<&'a str>,
    pub methods: Vec<&'a str>,
    pub loads_templates: bool,
}

impl<'a> Uses<'a> {
    pub(super) fn statement(&mut self, statement: &Stmt<'a>, need: Need) {
        match statement {
            Stmt::Template(template) => self.block(&template.children, need),
            Stmt::EmitExpr(emit) => self.expression(&emit.expr, need),
            Stmt::ForLoop(each) => {
                self.bound.insert("loop");
                self.bind(&each.target);
                self.expression(&each.iter, need);
                self.expressions(&each.filter_expr, Need::InBranch);
                self.block(&each.body, Need::InBranch);
                self.block(&each.else_body, Need::InBranch);
            }
            Stmt::IfCond(branch) => {
                self.expression(&branch.expr, need);
                self.block(&branch.true_body, Need::InBranch);
                self.block(&branch.false_body, Need::InBranch);
            }
            Stmt::WithBlock(with) => {
                with.assignments.iter().for_each(|(target, _)| self.bind(target));
                self.expressions(with.assignments.iter().map(|(_, value)| value), need);
                self.block(&with.body, need);
            }
            Stmt::Set(set) => {
                self.bind(&set.target);
                self.expression(&set.expr, need);
            }
            Stmt::SetBlock(set) => {
                self.bind(&set.target);
                self.expressions(&set.filter, need);
                self.block(&set.body, need);
            }
            Stmt::AutoEscape(escape) => {
                self.expression(&escape.enabled, need);
                self.block(&escape.body, need);
            }
            Stmt::FilterBlock(filter) => {
                self.expression(&filter.filter, need);
                self.block(&filter.body, need);
            }
            Stmt::Block(block) => {
                self.bound.extend(["self", "super"]);
                self.block(&block.body, need);
            }
            Stmt::Macro(declaration) => self.declaration(declaration),
            Stmt::CallBlock(block) => {
                self.call(&block.call, need);
                self.declaration(&block.macro_decl);
            }
            Stmt::Do(action) => self.call(&action.call, need),
            Stmt::Import(_) | Stmt::FromImport(_) | Stmt::Extends(_) | Stmt::Include(_) => {
                self.loads_templates = true;
            }
            _ => {}
        }
    }

    fn block(&mut self, statements: &[Stmt<'a>], need: Need) {
        statements.iter().for_each(|statement| self.statement(statement, need));
    }

    fn bind(&mut self, target: &Expr<'a>) {
        match target {
            Expr::Var(variable) => _ = self.bound.insert(variable.id),
            Expr::List(list) => list.items.iter().for_each(|item| self.bind(item)),
            Expr::Tuple(tuple) => tuple.items.iter().for_each(|item| self.bind(item)),
            _ => {}
        }
    }

    fn declaration(&mut self, declaration: &Macro<'a>) {
        self.bound.extend([declaration.name, "caller", "varargs", "kwargs"]);
        declaration.args.iter().for_each(|argument| self.bind(argument));
        self.expressions(&declaration.defaults, Need::InBranch);
        self.block(&declaration.body, Need::InBranch);
    }

    fn expressions<'e>(&mut self, all: impl IntoIterator<Item = &'e Expr<'a>>, need: Need)
    where
        'a: 'e,
    {
        all.into_iter().for_each(|expression| self.expression(expression, need));
    }

    fn expression(&mut self, expression: &Expr<'a>, need: Need) {
        if let Some(path) = static_path(expression) {
            return self.reads.push(Read { path, need });
        }
        match expression {
            Expr::Var(_) | Expr::Const(_) => {}
            Expr::GetAttr(get) => self.expression(&get.expr, need),
            Expr::GetItem(get) => self.expressions([&get.expr, &get.subscript_expr], need),
            Expr::Slice(slice) => {
                self.expression(&slice.expr, need);
                self.expressions(
                    [&slice.start, &slice.stop, &slice.step].into_iter().flatten(),
                    need,
                );
            }
            Expr::UnaryOp(operation) => self.expression(&operation.expr, need),
            Expr::BinOp(operation) => {
                let lazy = matches!(operation.op, BinOpKind::ScAnd | BinOpKind::ScOr);
                self.expression(&operation.left, need);
                self.expression(&operation.right, if lazy { Need::InBranch } else { need });
            }
            Expr::Compare(chain) => {
                self.expression(&chain.expr, need);
                self.expressions(chain.ops.iter().map(|operation| &operation.expr), need);
            }
            Expr::IfExpr(branch) => {
                self.expression(&branch.test_expr, need);
                self.expression(&branch.true_expr, Need::InBranch);
                self.expressions(&branch.false_expr, Need::InBranch);
            }
            Expr::Filter(filter) => {
                self.filters.push(filter.name);
                let guard = matches!(filter.name, "default" | "d").then_some(Need::Defaulted);
                filter.expr.iter().for_each(|subject| self.subject(subject, guard, need));
                // In `a | default(b) | default(c)`, `b` may be undefined too.
                self.arguments(&filter.args, guard.map_or(need, |_| Need::InBranch));
            }
            Expr::Test(test) => {
                self.tests.push(test.name);
                let guard = matches!(test.name, "defined" | "undefined").then_some(Need::Tested);
                self.subject(&test.expr, guard, need);
                self.arguments(&test.args, need);
            }
            Expr::Call(call) => self.call(call, need),
            Expr::List(list) => self.expressions(&list.items, need),
            Expr::Tuple(tuple) => self.expressions(&tuple.items, need),
            Expr::Map(map) => self.expressions(map.keys.iter().chain(&map.values), need),
        }
    }

    /// A guard covers a plain name, and not the names inside a larger expression.
    fn subject(&mut self, subject: &Expr<'a>, guard: Option<Need>, need: Need) {
        match guard.zip(static_path(subject)) {
            Some((need, path)) => self.reads.push(Read { path, need }),
            None => self.expression(subject, need),
        }
    }

    fn call(&mut self, call: &Call<'a>, need: Need) {
        match &call.expr {
            Expr::GetAttr(method) => {
                if !matches!(&method.expr, Expr::Var(variable) if variable.id == "loop") {
                    self.methods.push(method.name);
                }
            }
            function => self.expression(function, need),
        }
        self.arguments(&call.args, need);
    }

    fn arguments(&mut self, arguments: &[CallArg<'a>], need: Need) {
        for argument in arguments {
            let (CallArg::Pos(value)
            | CallArg::Kwarg(_, value)
            | CallArg::PosSplat(value)
            | CallArg::KwargSplat(value)) = argument;
            self.expression(value, need);
        }
    }
}

fn static_path(expression: &Expr) -> Option<Vec<String>> {
    let (parent, key) = match expression {
        Expr::Var(variable) => return Some(vec![variable.id.to_owned()]),
        Expr::GetAttr(get) => (&get.expr, get.name),
        Expr::GetItem(get) => match &get.subscript_expr {
            Expr::Const(key) => (&get.expr, key.value.as_str()?),
            _ => return None,
        },
        _ => return None,
    };
    let mut path = static_path(parent)?;
    path.push(key.to_owned());
    Some(path)
}
