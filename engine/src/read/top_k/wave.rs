//! The descent of a cold search. It takes its next several places together, so that they share one round of requests.

use super::frontier::{Frontier, Visit};
use super::place::Parent;
use crate::read::plan::Plan;
use crate::read::source::Source;
use crate::segment::Wanted;

/// Enough for the newest run of each of a few dozen services.
const FIRST_PLACES: usize = 48;
const MAX_PLACES: usize = 1024;

/// How many places the next wave takes. A search that goes on has far to go, so each is larger than the last.
pub(super) struct Waves {
    places: usize,
    /// Opening a part takes many more bytes than visiting a run does, and the first often settles the answer.
    segments: usize,
}

impl Default for Waves {
    fn default() -> Self {
        Self { places: FIRST_PLACES, segments: 1 }
    }
}

impl Waves {
    /// The best places left, with their bytes asked for.
    pub(super) fn next(&mut self, plan: &Plan, frontier: &mut Frontier) -> Vec<Visit> {
        let (mut wave, mut wants) = (Vec::new(), plan.wants());
        if frontier.is_segment_next() {
            while wave.len() < self.segments && frontier.is_segment_next() {
                wave.extend(frontier.pop());
            }
            let segments = wave.iter().filter(|visit| matches!(visit.parent, Parent::Table));
            let sources = segments.map(|visit| &plan.sources[visit.place.number as usize]);
            sources.filter(|source| matches!(plan.listing_rules_out(source), Ok(false))).for_each(Source::ask_to_open);
            self.segments = FIRST_PLACES.min(2 * self.segments);
            return wave;
        }
        while wave.len() < self.places && !frontier.is_segment_next() {
            let Some(visit) = frontier.pop() else { break };
            wave.push(visit);
        }
        if wave.len() == self.places {
            self.places = MAX_PLACES.min(2 * self.places);
        }
        let keys = || plan.request.order.iter().map(|key| key.column);
        for Visit { parent, place } in &wave {
            match parent {
                Parent::Table => {}
                &Parent::Segment { source } => {
                    let (source, run) = (&plan.sources[source as usize], place.number);
                    wants.add_indexes(source, run);
                    wants.add(source, run, keys(), Wanted::Indexes { bloom: false, terms: false });
                    wants.add(source, run, keys().chain(plan.request.columns.iter().copied()), Wanted::Layout);
                }
                Parent::Run { source, run, classification } => {
                    let (source, granule) = (&plan.sources[*source as usize], 1 << place.number);
                    wants.add_filter(source, *run, classification, granule);
                    wants.add(source, *run, keys(), Wanted::Pages(granule));
                }
            }
        }
        wants.ask();
        wave
    }
}
