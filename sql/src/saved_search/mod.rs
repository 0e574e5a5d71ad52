//! Searches that a team keeps under a name, and who may see and change them.
//!
//! A team here is all who read a table under the same row filter. They see the same rows, so what one of them has
//! copied from a row into a search is no secret from the others.

mod book;

use std::sync::Arc;
use std::time::SystemTime;

use grainlog_engine::Engine;
use grainlog_types::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use self::book::{Book, Record};
use crate::error::bad_arguments;
use crate::journal::Journal;
use crate::syntax::ast::IfTaken;
use crate::{Rights, User};

/// Of one owner, so that nobody can use up another's.
const MAX_SEARCHES: usize = 500;
const MAX_NAME_BYTES: usize = 200;
/// Of the search and its parameters together.
const MAX_SEARCH_BYTES: usize = 16 << 10;

/// What tells one saved search from all others. Whoever sees one search sees all that its name could clash with.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SearchName {
    pub database: String,
    /// A name, as in a grant or a link. So a search outlasts a table that is dropped and made again, or exchanged.
    pub table: String,
    /// That of the team.
    pub row_filter: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedSearch {
    pub name: SearchName,
    /// In the search language.
    pub search: String,
    /// Those of the explorer's link, such as `range=24h&col=host`. Only the explorer reads them.
    pub parameters: String,
    /// The user who saved it last.
    pub owner: String,
    pub time: SystemTime,
}

impl SearchName {
    fn is_shown_to(&self, user: &User) -> bool {
        let reads_table = user.rights.include(Rights::Read) && user.sees(&self.database, &self.table);
        user.oversees_all() || (reads_table && user.rows == self.row_filter)
    }

    /// The answer depends on the name alone, so it does not tell whether such a search exists.
    pub(crate) fn require_team_of(&self, user: &User) -> Result<()> {
        user.require_table(&self.database, &self.table)?;
        match self.is_shown_to(user) {
            true => Ok(()),
            false => Err(user.denial("may only save and drop the searches of their own row filter")),
        }
    }
}

impl SavedSearch {
    /// For a user who sees it.
    pub(crate) fn may_be_changed_by(&self, user: &User) -> bool {
        self.owner == user.name || user.rights == Rights::Admin
    }

    fn require_right_to(&self, action: &str, user: &User) -> Result<()> {
        let (name, owner) = (&self.name.name, &self.owner);
        match self.may_be_changed_by(user) {
            true => Ok(()),
            false => Err(user.denial(&format!("may not {action} the search `{name}`. Only `{owner}` or an admin may"))),
        }
    }

    pub(crate) fn check_limits(&self) -> Result<()> {
        let too_long = |what: &str, most: usize| {
            Err(Error::new(ErrorCode::LimitExceeded, format!("A saved search's {what} may have at most {most} bytes")))
        };
        let name = &self.name.name;
        if name.trim().is_empty() || name.contains(char::is_control) {
            Err(bad_arguments("A saved search's name cannot be blank, or hold a control character"))
        } else if name.len() > MAX_NAME_BYTES {
            too_long("name", MAX_NAME_BYTES)
        } else if self.search.len() + self.parameters.len() > MAX_SEARCH_BYTES {
            too_long("text, with its parameters,", MAX_SEARCH_BYTES)
        } else {
            Ok(())
        }
    }
}

/// The saved searches of all teams. Only the writer can change them.
pub(crate) struct SavedSearches(Journal<Book>);

impl SavedSearches {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self(Journal::new(engine))
    }

    /// By table, then by team, and then by name.
    pub(crate) fn shown_to(&self, user: &User) -> Result<Vec<Arc<SavedSearch>>> {
        Ok(self.0.book()?.searches().filter(|search| search.name.is_shown_to(user)).cloned().collect())
    }

    /// The caller has checked the search's limits, and that the user is of its team.
    pub(crate) fn save(&self, search: SavedSearch, if_taken: IfTaken, user: &User) -> Result<()> {
        self.0.write(Book::records_to_keep, |book| {
            match (book.search(&search.name), if_taken) {
                (None, _) => {}
                (Some(_), IfTaken::Skip) => return Ok(Vec::new()),
                (Some(old), IfTaken::Replace) => old.require_right_to("replace", user)?,
                (Some(old), IfTaken::Fail) => {
                    let (name, owner) = (&old.name.name, &old.owner);
                    return Err(bad_arguments(format!("`{owner}` has already saved a search `{name}` on this table")));
                }
            }
            // Those from before a change of the user's limits do not count, as the user can no longer drop them.
            let own = book.searches().filter(|it| it.owner == user.name && it.name.is_shown_to(user));
            if own.filter(|it| it.name != search.name).count() >= MAX_SEARCHES {
                let message = format!("A user may have at most {MAX_SEARCHES} saved searches");
                return Err(Error::new(ErrorCode::LimitExceeded, message));
            }
            Ok(vec![Record::Saved(Arc::new(search))])
        })
    }

    /// The caller has checked that the user is of the search's team.
    pub(crate) fn remove(&self, name: SearchName, if_exists: bool, user: &User) -> Result<()> {
        self.0.write(Book::records_to_keep, |book| match book.search(&name) {
            Some(search) => search.require_right_to("drop", user).map(|()| vec![Record::Dropped(name)]),
            None if if_exists => Ok(Vec::new()),
            None => Err(bad_arguments(format!("There is no saved search `{}` on `{}`", name.name, name.table))),
        })
    }
}
