//! One node's share of a table that several nodes read together.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Which runs are whose. Each goes to the node that scores highest for it (rendezvous hashing). So a node reads the same
/// runs in every query, the nodes' caches add up, and one that joins or leaves moves only its own share.
///
/// Runs are shared out and not parts, as one merged part may be most of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Share {
    /// The names of all the nodes. Rows that are in no part yet go to the first.
    pub nodes: Vec<String>,
    /// The position of the node whose share this is.
    pub node: usize,
}

impl Share {
    /// `part` is the id of a remote file, or `None` for rows in memory.
    pub(crate) fn has(&self, part: Option<u128>, run: u32) -> bool {
        let Some(part) = part else { return self.node == 0 };
        let seed = xxh3_64_with_seed(&part.to_le_bytes(), run.into());
        (0..self.nodes.len()).max_by_key(|&node| xxh3_64_with_seed(self.nodes[node].as_bytes(), seed))
            == Some(self.node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_joins_takes_its_share_and_moves_no_other_run() {
        let owners = |names: &[&str]| {
            let share = |node| Share { nodes: names.iter().map(ToString::to_string).collect(), node };
            let owners_of = |run| Vec::from_iter((0..names.len()).filter(|&node| share(node).has(Some(7), run)));
            Vec::from_iter((0..3000).map(|run| <[_; 1]>::try_from(owners_of(run)).unwrap()[0]))
        };
        let (before, after) = (owners(&["a", "b"]), owners(&["a", "b", "c"]));
        assert!(before.iter().zip(&after).all(|(before, after)| before == after || *after == 2));
        assert!((900..1100).contains(&after.iter().filter(|&&node| node == 2).count()));
    }
}
