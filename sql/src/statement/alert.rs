//! CREATE ALERT.

use grainlog_types::Result;

use crate::alert::{AlertName, Definition, fixed_labels};
use crate::bind::bind_query;
use crate::context::Context;
use crate::expr::Expr;
use crate::syntax::ast::{Assignment, CreateAlert};

/// The query is bound now, so that a mistake in it is the statement's error, and pages nobody.
pub(super) fn create(alert: CreateAlert, parameters: &[Assignment], context: &Context) -> Result<()> {
    let CreateAlert { name, if_taken, every_seconds, for_seconds, query, text } = alert;
    let plan = bind_query(context, &query)?.plan;
    let definition = Definition {
        name: AlertName { owner: context.user.name.clone(), name },
        database: context.current_database.clone(),
        query: text,
        parameters: parameters.to_vec(),
        every_seconds,
        for_seconds,
        fixed_labels: fixed_labels(&plan.fields(), plan.outputs.iter().map(Expr::as_bytes))?,
    };
    context.database.alerts().create(definition, if_taken)
}
