//! What tells one alert from all others.

use serde::{Deserialize, Serialize};

use super::row::{Labels, NAME_LABEL};
use crate::{Rights, User};

const OWNER_LABEL: &str = "grainlog_owner";

/// Each user has names of their own, so one team can neither learn nor take those of another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AlertName {
    /// Only the user's name is kept, so that each run has the rights which that user has by then.
    pub owner: String,
    /// As CREATE ALERT gave it.
    pub name: String,
}

impl AlertName {
    /// Those that no other alert has, and that no column can stand in for. A receiver knows an alert by its labels
    /// alone, so without the owner's, one team could resolve another's. A server with no users has no need of that.
    pub fn labels(&self) -> Labels {
        let owner = (self.owner != User::default().name).then(|| (OWNER_LABEL.to_owned(), self.owner.clone()));
        owner.into_iter().chain([(NAME_LABEL.to_owned(), self.name.clone())]).collect()
    }

    pub(super) fn is_overseen_by(&self, user: &User) -> bool {
        user.oversees(&User::new(&self.owner, Rights::Read))
    }
}
