//! The schedules of views, in a store. Each restart is a new node with an empty disk, which takes over.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use grainlog_engine::{Engine, Error, Result};
use grainlog_store::{Node, Purpose, READ_LEASE, Store};

use super::bucket::{Client, Cloud};
use crate::machine::Machine;
use crate::schedule::Verdict;
use crate::views::{self, Site};

struct Nodes {
    machine: Machine,
    cloud: Cloud,
    started: u128,
    writer: Option<(Node, Arc<Client>)>,
    /// How many requests had failed when the writer took over.
    earlier_failures: usize,
}

impl Nodes {
    fn take_over(&mut self) -> Result<bool> {
        self.writer.take().iter().for_each(|(_, client)| client.is_dead.store(true, Relaxed));
        self.started += 1;
        self.earlier_failures = self.cloud.state().failures;
        let (name, clock) = (format!("node {}", self.started), self.machine.platform().clock);
        let client = self.cloud.client(name.clone());
        let store = Store::open_to_write(client.clone(), clock, "s3://logs", Purpose::Tables)?;
        let (node, _) =
            self.writer.insert((Node::open(store, self.started << 32, Some(name), Path::new("/"))?, client));
        node.follow()?;
        node.claim()?;
        self.machine.state().now += READ_LEASE;
        node.lead_if_due()
    }
}

impl Site for Nodes {
    fn restart(&mut self) -> Verdict<Arc<Engine>> {
        for tries in 0..100 {
            let requests = Some(self.machine.state().random.u32(..60)).filter(|requests| tries < 3 && *requests < 30);
            let mut state = self.cloud.state();
            (state.requests_to_live, state.failure_rate, state.outage) = (requests, 0.0, 0);
            drop(state);
            match self.take_over() {
                Err(error) if !error.is_unavailable() => return Err(error.to_string()),
                Ok(true) if !self.is_down() && !self.has_had_fault() => {
                    self.cloud.state().requests_to_live = None;
                    return self.writer.iter().map(|(node, _)| node.engine().clone()).next().ok_or_else(String::new);
                }
                _ => {}
            }
        }
        Err("No node can become the writer".into())
    }

    fn plant_fault(&mut self) {
        let mut random = self.machine.state().random.fork();
        let (choice, requests) = (random.u8(..16), random.u32(..4));
        let mut state = self.cloud.state();
        match choice {
            0..3 => state.requests_to_live = Some(requests),
            3 => state.outage = 5 + 6 * requests,
            4 => state.failure_rate = 0.1,
            _ => {}
        }
    }

    fn has_had_fault(&self) -> bool {
        self.cloud.state().failures > self.earlier_failures
    }

    fn is_down(&self) -> bool {
        self.writer.as_ref().is_none_or(|(node, client)| client.is_dead.load(Relaxed) || node.loss().is_some())
    }

    fn excuses(&self, error: &Error) -> bool {
        error.is_unavailable()
    }

    fn set_observing(&self, is_on: bool) {
        self.cloud.state().is_observing = is_on;
    }
}

#[test]
fn every_row_of_a_view_is_in_the_store_exactly_once() {
    crate::run_schedules(super::QUICK_SCHEDULES / 4, |machine| {
        let cloud = Cloud::new(machine, None);
        views::run(machine, Nodes { machine: machine.clone(), cloud, started: 0, writer: None, earlier_failures: 0 })
    });
}
