//! The ARRAY JOIN clause.

use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::scope::{Element, Scope};
use super::{Binder, Output};
use crate::expr::Expr;
use crate::plan::{Plan, Unnest};
use crate::syntax::ast::Ast;

impl<'a> Binder<'a> {
    /// The arrays go in step: each row has the elements at one position.
    pub(super) fn array_join_clause(
        &mut self,
        plan: Plan,
        written: &'a [Ast],
        is_left: bool,
        scope: &mut Scope<'a>,
    ) -> Result<Plan> {
        let mut elements = Vec::new();
        for ast in written {
            elements.append(&mut self.joined_arrays(ast, scope)?);
        }
        let arrays = elements.iter().map(|element| as_array(&element.output.expr)).collect::<Result<Vec<_>>>()?;
        let mut array = match &arrays[..] {
            [only] => only.clone(),
            _ => self.over_elements("arrayMap", arrays, |_, members| Expr::call("tuple", members))?,
        };
        let item = array.ty().physical().members()[0].clone();
        if is_left {
            let one_default = Expr::call("array", vec![Expr::constant(item.defaults(1), item.clone())])?;
            let (ty, is_empty) = (array.ty().clone(), Expr::call("empty", vec![array.clone()])?);
            array = Expr::call("if", vec![is_empty, one_default, array])?.cast(&ty)?;
        }
        let (source, are_several) = (self.new_source(), elements.len() > 1);
        for (Element { output, .. }, position) in elements.iter_mut().zip(1..) {
            let whole = Expr::column(source.slot(0), &output.name, item.clone());
            output.expr =
                if are_several { Expr::call("tupleElement", vec![whole, Expr::unsigned(position)])? } else { whole };
        }
        scope.elements.append(&mut elements);
        Ok(plan.unnest(Unnest { source, array }))
    }

    /// One array, or each of a Nested column. Until they are joined, each element's expression is its array.
    fn joined_arrays(&mut self, ast: &'a Ast, scope: &mut Scope<'a>) -> Result<Vec<Element>> {
        let (array, alias) = if let Ast::Alias(inner, alias) = ast { (&**inner, Some(alias)) } else { (ast, None) };
        let element = |name, expr: Expr| Element {
            replaces: alias.is_none().then(|| expr.clone()),
            output: Output { name, expr },
        };
        let Ast::Name(parts) = array else {
            let unnamed = || Error::new(ErrorCode::SyntaxError, "An expression in ARRAY JOIN needs an alias");
            return Ok(vec![element(alias.ok_or_else(unnamed)?.clone(), self.expression(array, scope)?)]);
        };
        let behind_alias = match scope.aliases.get(&*parts.join(".")).map(|alias| alias.ast) {
            Some(Ast::Name(parts)) => scope.column(parts)?,
            _ => None,
        };
        if let Some(Output { name, expr }) = scope.column(parts)?.or(behind_alias) {
            return Ok(vec![element(alias.cloned().unwrap_or(name), expr)]);
        }
        let (name, columns) = (parts.join("."), scope.asterisk(&[])?);
        let nested = Vec::from_iter(columns.into_iter().filter_map(|column| {
            let member = column.name.strip_prefix(&name)?.strip_prefix('.')?;
            Some(element(format!("{}.{member}", alias.unwrap_or(&name)), column.expr))
        }));
        match nested.is_empty() {
            true => Ok(vec![element(alias.cloned().unwrap_or(name), self.expression(array, scope)?)]),
            false => Ok(nested),
        }
    }
}

/// An array as it is, and a map as an array of its entries.
pub(super) fn as_array(list: &Expr) -> Result<Expr> {
    let item = match list.ty() {
        ColumnType::Array(item) if **item != ColumnType::Nothing => (**item).clone(),
        ColumnType::Map(key, value) => ColumnType::Tuple([key, value].map(|ty| (**ty).clone()).into_iter().collect()),
        other => {
            let message = format!("Only a Map or an Array of some type has elements to join, and {list} is a {other}");
            return Err(Error::new(ErrorCode::IllegalTypeOfArgument, message));
        }
    };
    list.clone().cast(&ColumnType::Array(Box::new(item)))
}
