//! A predicate bound to its columns, with every NOT pushed down to a flag on a leaf.
//!
//! NULL fails a test and its negation alike, and NaN fails `x > 1` and `x <= 1` alike. So a negation never rewrites a
//! comparison, and once it sits on the leaves, "true" is the only one of the three truth values that matters.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use crate::text::TextSearch;
use crate::value_test::{Lookup, StoredIds, ValueTest};
use crate::{ColumnId, ColumnTest, Comparison, Domain, Predicate, Scalar, StoredToken, Verdict};

/// A tree of tests that is ready both to classify granules and to filter rows.
pub struct Condition {
    /// Children come before their parents, so the root is last. A node's position is its id.
    nodes: Vec<Node>,
    costs: Vec<Cost>,
    pub(crate) wants_counts: bool,
}

/// The dearest kind of test within a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    /// A comparison of numbers.
    Word,
    /// A comparison of strings.
    Bytes,
    /// A search within text, an Array or a Map.
    Pattern,
    /// A condition of the caller's, whose columns must first be decoded.
    Opaque,
}

/// One node of a [`Condition`]. Children are named by their ids.
pub enum Node {
    /// With no children it is true. Cheaper children come first.
    And(Vec<usize>),
    /// With no children it is false.
    Or(Vec<usize>),
    /// A test that indexes understand.
    Leaf(Box<Leaf>),
    /// Passes where the caller's condition is true, or where it is false if `negated`.
    Opaque {
        /// Its place in the caller's list.
        position: usize,
        /// Whether an odd number of NOTs stood above it.
        negated: bool,
    },
}

/// One test of one column.
pub struct Leaf {
    /// The column that is tested.
    pub column: ColumnId,
    pub(crate) test: ValueTest,
    /// Inverts `test`, on values that are not NULL.
    pub(crate) negated: bool,
    pub(crate) null_passes: bool,
    sorted_in: bool,
    // These are made when first needed: the indexes may settle everything, or there may be none.
    lookup: OnceLock<Lookup>,
    bloom_probes: OnceLock<Option<Vec<u64>>>,
    variable_probes: OnceLock<Option<Vec<u64>>>,
    text_search: OnceLock<Option<TextSearch>>,
    stored_ids: OnceLock<Option<StoredIds>>,
}

impl Condition {
    /// Fails with the id of a column that has no domain, or whose domain does not suit its test.
    pub fn bind(predicate: &Predicate, domain_of: &dyn Fn(ColumnId) -> Option<Domain>) -> Result<Self, ColumnId> {
        let mut condition = Self { nodes: Vec::new(), costs: Vec::new(), wants_counts: false };
        condition.add(predicate, false, domain_of)?;
        Ok(condition)
    }

    /// Makes rows be looked up in IN lists by a hash probe each, in place of the sorted list's kernels.
    pub fn probe_lists_by_hash(&mut self) {
        for node in &mut self.nodes {
            if let Node::Leaf(leaf) = node {
                leaf.sorted_in = false;
            }
        }
    }

    /// Makes the classifier spend more on exact counts. That pays in a read which may need no more than those.
    pub fn prefer_exact_counts(&mut self) {
        self.wants_counts = true;
    }

    /// How dear it is to test a row under this node.
    pub fn cost(&self, node: usize) -> Cost {
        self.costs[node]
    }

    /// All nodes, by id.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The id of the node that is the whole condition.
    pub fn root(&self) -> usize {
        self.nodes.len() - 1
    }

    fn add(
        &mut self,
        predicate: &Predicate,
        negated: bool,
        domain_of: &dyn Fn(ColumnId) -> Option<Domain>,
    ) -> Result<usize, ColumnId> {
        let node = match predicate {
            Predicate::Not(inner) => return self.add(inner, !negated, domain_of),
            Predicate::Constant(value) if *value == Some(!negated) => Node::And(Vec::new()),
            Predicate::Constant(_) => Node::Or(Vec::new()),
            &Predicate::Opaque(position) => Node::Opaque { position, negated },
            Predicate::Column(column, test) => {
                let leaf = domain_of(*column).and_then(|domain| Leaf::new(*column, domain, test, negated));
                Node::Leaf(Box::new(leaf.ok_or(*column)?))
            }
            Predicate::And(children) | Predicate::Or(children) => {
                let children = children.iter().map(|child| self.add(child, negated, domain_of));
                let mut children = children.collect::<Result<Vec<_>, _>>()?;
                // The sort is stable, so opaque conditions keep the order in which one may guard another.
                children.sort_by_key(|&child| self.cost(child));
                if matches!(predicate, Predicate::And(_)) != negated { Node::And(children) } else { Node::Or(children) }
            }
        };
        self.costs.push(match &node {
            Node::Leaf(leaf) => match leaf.test {
                ValueTest::Never | ValueTest::Words(_) => Cost::Word,
                ValueTest::Range(..) | ValueTest::Members(_) => Cost::Bytes,
                ValueTest::Pattern(_) | ValueTest::Within(_) => Cost::Pattern,
            },
            Node::Opaque { .. } => Cost::Opaque,
            Node::And(children) | Node::Or(children) => {
                children.last().map_or(Cost::Word, |&dearest| self.cost(dearest))
            }
        });
        self.nodes.push(node);
        Ok(self.root())
    }
}

impl Leaf {
    fn new(column: ColumnId, domain: Domain, test: &ColumnTest, negated: bool) -> Option<Self> {
        Some(Self {
            column,
            test: ValueTest::new(test, domain)?,
            negated: negated != matches!(test, ColumnTest::Compare(Comparison::NotEqual, _)),
            null_passes: matches!(test, ColumnTest::IsNull) && !negated,
            sorted_in: true,
            lookup: OnceLock::new(),
            bloom_probes: OnceLock::new(),
            variable_probes: OnceLock::new(),
            text_search: OnceLock::new(),
            stored_ids: OnceLock::new(),
        })
    }

    /// `None` is NULL.
    #[inline]
    pub fn passes(&self, value: Option<Scalar<'_>>) -> bool {
        value.map_or(self.null_passes, |value| self.lookup().passes(&self.test, value) != self.negated)
    }

    #[inline]
    fn lookup(&self) -> &Lookup {
        self.lookup.get_or_init(|| Lookup::new(&self.test, self.sorted_in))
    }

    /// Whether to test a page's dictionary in place of its rows. Not after [`Condition::probe_lists_by_hash`], which
    /// asks for a probe for each row.
    pub fn tests_dictionaries(&self) -> bool {
        !matches!(self.lookup(), Lookup::HashedWords(_))
    }

    /// Whether a bloom filter of the column's values could rule out a granule.
    pub fn can_use_bloom(&self) -> bool {
        self.bloom_probes().is_some()
    }

    /// Whether a token index could.
    pub fn can_use_tokens(&self) -> bool {
        self.text_search().is_some() || self.variable_probes().is_some()
    }

    pub(crate) fn variable_probes(&self) -> Option<&[u64]> {
        self.variable_probes.get_or_init(|| self.test.variable_probes()).as_deref()
    }

    /// What every value that is not NULL gives, if that is the same for all: only the NULL mask need be read.
    pub fn on_any_value(&self) -> Option<bool> {
        matches!(self.test, ValueTest::Never).then_some(self.negated)
    }

    /// The one range of words that the test is, if it is one, and whether it is the words outside that pass.
    pub fn word_range(&self) -> Option<(RangeInclusive<u64>, bool)> {
        let ValueTest::Words(set) = &self.test else { return None };
        set.single_range().map(|(low, high)| (low..=high, self.negated))
    }

    /// The one string that passes, if there is just one.
    pub fn sought_string(&self) -> Option<&[u8]> {
        let ValueTest::Members(members) = &self.test else { return None };
        members.first().filter(|_| members.len() == 1 && !self.negated).map(Vec::as_slice)
    }

    /// Whether it tests a Map's values, which have a bloom filter apart from its keys'.
    pub fn tests_map_values(&self) -> bool {
        matches!(&self.test, ValueTest::Within(within) if within.is_of_map_values())
    }

    /// Keeps the rows whose word passes. `words[i]` belongs to `rows[i]`, and none is NULL.
    pub fn retain_words(&self, words: &[u64], rows: &mut Vec<u32>) {
        self.lookup().retain(&self.test, self.negated, words, rows);
    }

    /// The verdict on all the values that a [template](crate::template) can stand for.
    pub fn on_template(&self, template: &[u8]) -> Verdict {
        let ignores_variables =
            matches!(&self.test, ValueTest::Pattern(pattern) if pattern.ignores_variables(template));
        let passes = if ignores_variables || !crate::template::has_variables(template) {
            self.test.passes(Scalar::Bytes(template))
        } else if matches!(&self.test, ValueTest::Pattern(pattern) if pattern.matches_every_filling(template)) {
            true
        } else if self.text_search().is_some_and(|search| !search.may_match(template)) {
            false
        } else {
            return Verdict::Ambivalent;
        };
        if passes != self.negated { Verdict::Qualified } else { Verdict::Disqualified }
    }

    /// Tokens that can be sought among stored variables. A value that lacks one gives [`Self::on_missing_token`].
    pub fn stored_tokens(&self) -> impl Iterator<Item = &StoredToken> {
        self.text_search().into_iter().flat_map(TextSearch::stored_tokens)
    }

    /// For a list of ids. A value that it rules out gives [`Self::on_missing_token`].
    pub fn stored_ids(&self) -> Option<&StoredIds> {
        let ValueTest::Members(members) = &self.test else { return None };
        self.stored_ids.get_or_init(|| StoredIds::new(members)).as_ref().filter(|_| self.sorted_in)
    }

    /// Whether a value passes if it lacks one of the [`Self::stored_tokens`].
    pub fn on_missing_token(&self) -> bool {
        self.negated
    }

    pub(crate) fn bloom_probes(&self) -> Option<&[u64]> {
        self.bloom_probes.get_or_init(|| self.test.bloom_probes()).as_deref()
    }

    pub(crate) fn text_search(&self) -> Option<&TextSearch> {
        self.text_search.get_or_init(|| self.test.text_search()).as_ref()
    }
}
