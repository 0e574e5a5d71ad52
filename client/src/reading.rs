//! A query that may only read, with its rows handed on as they come.

use std::ops::ControlFlow;

use grainlog_protocol::{Data, Progress};
use grainlog_types::{Block, Field, Result};

use crate::Client;
use crate::connection::Observer;

type TakeBlock<'a> = dyn FnMut(&[Field], Block) -> Result<ControlFlow<()>> + 'a;

impl Client {
    /// Runs a statement under the setting `readonly`, and gives its columns. It is cancelled, with no error, once
    /// `take` has enough or `is_stopped` holds.
    pub fn read(&mut self, sql: &str, take: &mut TakeBlock<'_>, is_stopped: &dyn Fn() -> bool) -> Result<Vec<Field>> {
        let mut reading = Reading { fields: Vec::new(), take, has_enough: false, is_stopped };
        match self.execute(sql, &mut reading) {
            // What fails after the last wanted row is no concern of the reader's.
            Err(error) if !reading.has_enough => Err(error),
            _ => Ok(reading.fields),
        }
    }
}

struct Reading<'a, 'take> {
    fields: Vec<Field>,
    take: &'a mut TakeBlock<'take>,
    has_enough: bool,
    is_stopped: &'a dyn Fn() -> bool,
}

impl Observer for Reading<'_, '_> {
    fn settings(&self) -> Vec<(String, String)> {
        vec![("readonly".to_owned(), "1".to_owned())]
    }

    fn data(&mut self, Data { fields, block }: Data) -> Result<()> {
        if block.rows == 0 {
            self.fields = fields.to_vec();
        } else {
            self.has_enough = (self.take)(&fields, block)?.is_break();
        }
        Ok(())
    }

    fn tick(&mut self, _: &Progress) -> bool {
        self.has_enough || (self.is_stopped)()
    }
}
