//! `search('…')`: the condition that the search language makes of a text, on the columns of FROM.

use grainlog_functions::truth;
use grainlog_search::{Doubt, Fields, translate_in};
use grainlog_types::lexer::quote_name;
use grainlog_types::{Field, Result};

use super::scope::Scope;
use super::source::Source;
use super::{Binder, only_value};
use crate::error::bad_arguments;
use crate::expr::Expr;

impl<'a> Binder<'a> {
    pub(super) fn search(&mut self, query: &Expr, zone: Option<&Expr>, scope: &mut Scope<'a>) -> Result<Expr> {
        let text =
            |it| Expr::as_str(it).ok_or_else(|| bad_arguments("The arguments of search must be constant Strings"));
        let zone = zone.map(text).transpose()?;
        let zone = zone.map(|name| name.parse().map_err(|_| bad_arguments(format!("Unknown time zone '{name}'"))));
        let fields = Joined(scope.sources.iter().map(Source::search_fields).collect());
        let search = translate_in(text(query)?, &fields, zone.transpose()?)?;
        drop(fields);
        if let [only] = &scope.sources[..]
            && let Some([database, table]) = only.table_name()
        {
            let table = format!("{}.{}", quote_name(database), quote_name(table));
            search.doubts.into_iter().try_for_each(|doubt| self.settle(doubt, &table))?;
        }
        self.condition_in_text(&search.condition, &mut scope.sources, "search")
    }

    /// Fails unless a row that the user may see has the key. A materialized view sees only one write, which proves nothing.
    fn settle(&mut self, Doubt { has_key, error }: Doubt, table: &str) -> Result<()> {
        if self.environment.is_none_or(|environment| environment.is_of_materialized_view()) {
            return Ok(());
        }
        let exists = format!("EXISTS (SELECT 1 FROM {table} WHERE {has_key})");
        let deferred = self.deferred.take();
        let answer = self.condition_in_text(&exists, &mut Vec::new(), "search");
        self.deferred = deferred;
        let (value, ty) = only_value(answer?)?;
        if truth(&value, &ty)?.true_count() > 0 { Ok(()) } else { Err(error.into()) }
    }
}

/// The fields of several sources. Where they share a name, the first has it.
struct Joined<'a>(Vec<Box<dyn Fields + 'a>>);

impl Fields for Joined<'_> {
    fn named(&self, name: &str) -> Option<Field> {
        self.0.iter().find_map(|source| source.named(name))
    }

    fn named_in_any_case(&self, name: &str) -> Option<Field> {
        self.0.iter().find_map(|source| source.named_in_any_case(name))
    }

    fn listed(&self) -> Vec<Field> {
        self.0.iter().flat_map(|source| source.listed()).collect()
    }

    fn message(&self) -> Option<Field> {
        self.0.iter().filter_map(|source| source.message()).collect::<Vec<_>>().message()
    }

    fn level(&self) -> Option<Field> {
        self.0.iter().filter_map(|source| source.level()).collect::<Vec<_>>().level()
    }

    fn overflow(&self, key: &str) -> Option<String> {
        self.0.iter().find_map(|source| source.overflow(key))
    }

    fn maps(&self) -> Vec<Field> {
        self.0.iter().flat_map(|source| source.maps()).collect()
    }

    fn is_inferred(&self, column: &str) -> bool {
        self.0.iter().any(|source| source.is_inferred(column))
    }
}
