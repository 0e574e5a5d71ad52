//! The name that ClickHouse gives to a result's column that has no alias.

use super::scope::Scope;
use crate::expr::Expr;
use crate::syntax::ast::{ASTERISK, Ast, BETWEEN, Call, Frame, FrameBound, LAMBDA, Literal, NOT_BETWEEN, Window};

/// `subqueries` counts those that the query has named so far.
pub(super) fn column_name(ast: &Ast, scope: &Scope<'_>, subqueries: &mut usize) -> String {
    let mut namer = Namer { scope, subqueries, text: String::new() };
    namer.expression(ast);
    namer.text
}

/// A call's name, for messages.
pub(super) fn call_label(call: &Call, scope: &Scope<'_>) -> String {
    let mut namer = Namer { scope, subqueries: &mut 0, text: String::new() };
    namer.call(call);
    namer.text
}

struct Namer<'a> {
    scope: &'a Scope<'a>,
    subqueries: &'a mut usize,
    text: String,
}

impl Namer<'_> {
    fn expression(&mut self, ast: &Ast) {
        match ast {
            Ast::Literal(literal) => {
                let text = Expr::literal(literal).to_string();
                let looks_whole = matches!(literal, Literal::Float(_) | Literal::LongFloat(..))
                    && text.bytes().all(|b| b.is_ascii_digit() || b == b'-');
                self.text += &text;
                self.text += if looks_whole { "." } else { "" };
            }
            Ast::Name(parts) if parts.len() == 1 => self.text += &parts[0],
            Ast::Name(parts) => {
                // Where an alias has taken the column's name, the table's stays in front of it.
                let column = self
                    .scope
                    .column(parts)
                    .ok()
                    .flatten()
                    .filter(|column| !self.scope.aliases.contains_key(&*column.name));
                self.text += &column.map_or_else(|| parts.join("."), |column| column.name);
            }
            Ast::Alias(_, name) => self.text += name,
            Ast::Call(call) => self.call(call),
            Ast::Subquery { .. } => {
                *self.subqueries += 1;
                self.text += &format!("_subquery_{}", self.subqueries);
            }
        }
    }

    fn list<'b>(&mut self, open: &str, items: impl IntoIterator<Item = &'b Ast>, close: &str) {
        self.text += open;
        for (position, item) in items.into_iter().enumerate() {
            self.text += if position > 0 { ", " } else { "" };
            self.expression(item);
        }
        self.text += close;
    }

    fn call(&mut self, call: &Call) {
        match (call.name.as_str(), &call.arguments[..]) {
            // Spelling these out writes the subject twice, so a nest of them keeps its keyword.
            (BETWEEN, [x, low, high]) if x.depth() < 8 => {
                self.list("and(greaterOrEquals(", [x, low], "), ");
                self.list("lessOrEquals(", [x, high], "))");
            }
            (NOT_BETWEEN, [x, low, high]) if x.depth() < 8 => {
                self.list("or(less(", [x, low], "), ");
                self.list("greater(", [x, high], "))");
            }
            (LAMBDA, [names, body]) if let Some(names) = names.arguments_of("tuple") => {
                self.list("lambda(tuple(", names, "), ");
                self.list("", [body], ")");
            }
            (ASTERISK, []) => {
                let columns = self.scope.asterisk(&[]).unwrap_or_default();
                self.text += &Vec::from_iter(columns.into_iter().map(|column| column.name)).join(", ");
            }
            ("array", items) => self.list("[", items, "]"),
            ("tuple", members) => self.list("(", members, ")"),
            (name, arguments) => {
                self.text += name;
                if !call.parameters.is_empty() {
                    self.list("(", &call.parameters, ")");
                }
                self.list("(", arguments, ")");
            }
        }
        if let Some(window) = &call.over {
            self.window(window);
        }
    }

    fn window(&mut self, window: &Window) {
        let outer = std::mem::take(&mut self.text);
        self.text.extend(window.base.as_deref());
        if !window.partition_by.is_empty() {
            self.list(" PARTITION BY ", &window.partition_by, "");
        }
        for (position, order) in window.order_by.iter().enumerate() {
            self.list(if position == 0 { " ORDER BY " } else { ", " }, [&order.key], &format!(" {}", order.direction));
        }
        if let Some(Frame { by_rows, start, end }) = window.frame {
            self.text +=
                &format!(" {} BETWEEN {} AND {}", if by_rows { "ROWS" } else { "RANGE" }, bound(start), bound(end));
        }
        self.text = match window.base.as_ref() == Some(&self.text) {
            true => format!("{outer} OVER {}", self.text),
            false => format!("{outer} OVER ({})", self.text.trim_start()),
        };
    }
}

fn bound(bound: FrameBound) -> String {
    let offset = |offset: Option<u32>| offset.map_or("UNBOUNDED".to_owned(), |offset| offset.to_string());
    match bound {
        FrameBound::Preceding(rows) => format!("{} PRECEDING", offset(rows)),
        FrameBound::CurrentRow => "CURRENT ROW".to_owned(),
        FrameBound::Following(rows) => format!("{} FOLLOWING", offset(rows)),
    }
}
