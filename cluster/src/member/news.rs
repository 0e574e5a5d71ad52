//! A follower asks the writer what is new several times a second, and before each statement. That brings it the commits
//! without a request to the store. It also tells the writer that it is alive, and which files it may still read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use grainlog_sql::{Link, decode_message, encode_message};
use grainlog_store::ReaderReport;
use grainlog_types::Result;
use serde::{Deserialize, Serialize};

use super::Member;
use crate::link::{NodeLink, unreachable};
use crate::wire::{Topic, is_mismatch};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
/// A node that has been silent for so long gets no share of a query.
const ALIVE_FOR: Duration = Duration::from_millis(1500);
/// One that has been silent for so long keeps no file from being deleted. If it does come back, a query of its that needs
/// such a file fails, and can be run again.
const READING_FOR: Duration = Duration::from_secs(60);
/// By then every node that is alive has found a new writer.
const ALL_HEARD_AFTER: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
struct Question {
    address: String,
    /// The last commit that the asker has.
    after: u64,
    errand: Errand,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Errand {
    /// A statement is waiting.
    CatchUp,
    Report(ReaderReport),
    Leave,
}

#[derive(Serialize, Deserialize)]
struct News {
    /// `None` if the asker must read the store.
    commits: Option<Vec<Bytes>>,
    followers: Vec<String>,
    takes_writes: bool,
}

/// What the writer knows of the other nodes, by their addresses.
pub(crate) struct Followers {
    pub(crate) since: Instant,
    reports: BTreeMap<String, (Instant, ReaderReport)>,
}

impl Followers {
    pub(crate) fn none_yet() -> Self {
        Self { since: Instant::now(), reports: BTreeMap::new() }
    }

    pub(crate) fn alive(&self) -> Vec<String> {
        let alive = self.reports.iter().filter(|(_, (heard, _))| heard.elapsed() < ALIVE_FOR);
        alive.map(|(address, _)| address.clone()).collect()
    }

    /// `None` while some may not have been heard from.
    pub(crate) fn readers(&mut self) -> Option<Vec<ReaderReport>> {
        self.reports.retain(|_, (heard, _)| heard.elapsed() < READING_FOR);
        (self.since.elapsed() >= ALL_HEARD_AFTER).then(|| self.reports.values().map(|(_, it)| it.clone()).collect())
    }
}

/// What a follower last learnt from the writer.
#[derive(Clone)]
pub(crate) struct Contact {
    /// The writer's.
    pub(crate) epoch: u64,
    /// When it last showed that it is alive, or else when it was first known.
    pub(crate) heard: Instant,
    /// Whether the last question was answered. If not, statements ask the store and do not wait for it.
    pub(crate) is_answering: bool,
    pub(crate) takes_writes: bool,
    pub(crate) followers: Vec<String>,
    /// Why the last question failed.
    pub(crate) failure: Option<grainlog_types::Error>,
}

impl Contact {
    pub(crate) fn with(epoch: u64) -> Self {
        Self {
            epoch,
            heard: Instant::now(),
            is_answering: true,
            takes_writes: false,
            followers: Vec::new(),
            failure: None,
        }
    }
}

impl Member {
    pub(crate) fn give_news(&self, question: &[u8]) -> Result<Vec<u8>> {
        let Question { address, after, errand } = decode_message(question)?;
        // A writer that has been replaced must not pass its old commits off as the newest.
        self.node.confirm()?;
        let mut followers = self.followers.lock();
        match errand {
            Errand::CatchUp => {}
            Errand::Report(report) => _ = followers.reports.insert(address, (Instant::now(), report)),
            Errand::Leave => _ = followers.reports.remove(&address),
        }
        let alive = followers.alive();
        drop(followers);
        let (commits, takes_writes) = (self.node.store().commits_after(after), self.node.engine().is_writer());
        encode_message(&News { commits, followers: alive, takes_writes })
    }

    /// What is known of the writer that the store was last seen to have.
    pub(crate) fn contact(&self) -> Contact {
        let (epoch, mut contact) = (self.node.store().writer().map_or(0, |writer| writer.epoch), self.contact.lock());
        if contact.epoch != epoch {
            *contact = Contact::with(epoch);
        }
        contact.clone()
    }

    /// Brings the engine up to the writer's commits, over `link` if that leads to it.
    pub(crate) fn ask_for_news(&self, link: &mut Option<NodeLink>, writer: &str, errand: Errand) -> Result<()> {
        let (epoch, after, mut is_alive) = (self.contact().epoch, self.node.store().number(), false);
        let ask = || {
            let patience = Arc::new(|waited| (waited >= ANSWER_TIMEOUT).then_some("it does not answer"));
            let open = || NodeLink::open(&self.tasks, &self.wire, writer, Topic::News, patience);
            let opened = link.take().filter(|link| link.address == writer).map_or_else(open, Ok);
            // To take over from a node that merely differs would only have it take the store back.
            is_alive = opened.as_ref().is_err_and(is_mismatch);
            let mut opened = opened.map_err(|error| unreachable(writer, error))?;
            let answer =
                opened.ask(encode_message(&Question { address: self.wire.address.clone(), after, errand })?)?;
            *link = Some(opened);
            decode_message::<News>(&answer)
        };
        let (news, mut contact) = (ask(), self.contact.lock());
        if contact.epoch == epoch {
            *contact = match &news {
                Ok(news) => Contact {
                    takes_writes: news.takes_writes,
                    followers: news.followers.clone(),
                    ..Contact::with(epoch)
                },
                Err(error) => {
                    let heard = if is_alive { Instant::now() } else { contact.heard };
                    Contact { heard, is_answering: false, failure: Some(error.clone()), ..Contact::with(epoch) }
                }
            };
        }
        drop(contact);
        Ok(news?.commits.map_or_else(|| self.node.follow(), |commits| self.node.follow_commits(after, &commits))?)
    }
}
