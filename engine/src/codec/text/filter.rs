//! Filtering a page of strings with as little of its text rebuilt as will do.
//!
//! Each template is tested once for the whole lexicon. Where that leaves doubt, the pattern's numbers and ids are sought
//! among the rows' stored fields, and only the rows that have them all are rebuilt.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use grainlog_index::template::{PackedFields, has_variables, is_one_hex_id};
use grainlog_index::{Damage, Leaf, Scalar, StoredIds, TokenPlaces, Verdict};

use super::read::{Entry, Payloads, TextPage};
use crate::codec::words::Words;
use crate::codec::{Templates, look_up, recode};
use crate::column::Coded;
use crate::vector::{self, retain_flagged};

// A template's verdict, as its findings hold it. Only failure is zero.
const FAILS: u8 = 0;
const PASSES: u8 = 1;
const DEPENDS: u8 = 2;
const UNTESTED: u8 = 3;
/// Set among an entry's forms if it may hold a token whatever its loose fields are.
const MAY_HOLD: u8 = 0x80;
const FEW_TEMPLATES: usize = 16;
/// Rebuilding this many rows is as quick as seeking one more token in the page.
const FEW_ENTRIES: usize = 4;

/// What the templates of one lexicon say of one leaf, filled in as rows are met that use them.
#[derive(Default)]
pub(crate) struct TemplateFindings {
    verdicts: OnceLock<Vec<AtomicU8>>,
    /// For a template that leaves doubt, where each of the leaf's stored tokens can be. Set before its verdict is.
    places: OnceLock<Vec<OnceLock<Box<[TokenPlaces]>>>>,
}

impl TextPage<'_> {
    /// Keeps the rows, which rise, whose values pass. Without `findings`, each value is rebuilt and tested.
    pub(crate) fn retain(
        &self,
        leaf: &Leaf,
        findings: Option<&TemplateFindings>,
        rows: &mut Vec<u32>,
    ) -> Result<(), Damage> {
        if let Some(sought) = leaf.sought_string()
            && let Some(numerals) = self.numerals()?
        {
            numerals.retain_equal(sought, rows);
            return Ok(());
        }
        let Some(findings) = findings else { return self.retain_by_text(leaf, rows) };
        if let Some(ids) = self.whole_ids() {
            return self.retain_whole_values(ids, |ids| findings.verdicts_of(ids, leaf, self.templates()), rows);
        }
        let Some(by_row) = self.template_flags(rows, |ids| findings.verdicts_of(ids, leaf, self.templates()))? else {
            return self.retain_by_text(leaf, rows);
        };
        if memchr::memchr(DEPENDS, &by_row).is_none() {
            retain_flagged(rows, &by_row);
            return Ok(());
        }
        let mut in_doubt = Vec::new();
        if memchr::memchr(PASSES, &by_row).is_none() {
            std::mem::swap(rows, &mut in_doubt);
            retain_flagged(&mut in_doubt, &by_row);
        } else {
            in_doubt.clone_from(rows);
            vector::retain(&mut in_doubt, &by_row, |verdict| verdict == DEPENDS);
            vector::retain(rows, &by_row, |verdict| verdict == PASSES);
        }
        let has_tokens = match leaf.stored_ids() {
            _ if leaf.stored_tokens().next().is_some() => {
                Some(self.flag_entries(&in_doubt, |entries| self.flag_holders(leaf, findings, entries))?)
            }
            Some(members) => Some(self.flag_entries(&in_doubt, |entries| self.flag_members(members, entries))?),
            None => None,
        };
        if let Some(has_tokens) = has_tokens {
            if leaf.on_missing_token() {
                rows.extend(in_doubt.iter().zip(&has_tokens).filter(|(_, has)| **has == 0).map(|(row, _)| row));
            }
            retain_flagged(&mut in_doubt, &has_tokens);
        }
        if !in_doubt.is_empty() {
            self.retain_by_text(leaf, &mut in_doubt)?;
        }
        // Each list rises, and the sort merges them.
        rows.append(&mut in_doubt);
        rows.sort();
        Ok(())
    }

    /// Keeps the rows, which rise, whose values pass a test that no index knows.
    pub(crate) fn retain_where(&self, passes: impl Fn(&[u8]) -> bool, rows: &mut Vec<u32>) -> Result<(), Damage> {
        let templates = self.templates();
        let Some(ids) = self.whole_ids().filter(|_| templates.len() <= rows.len()) else {
            return self.retain_rebuilt(passes, rows);
        };
        let mut buffer = Vec::new();
        let all = (0..templates.len() as u32).map(|id| Ok(passes(templates.get(id, &mut buffer)?.text).into()));
        let all = all.collect::<Result<Vec<u8>, _>>()?;
        self.retain_whole_values(ids, |ids| Ok(look_up(&all, ids)), rows)
    }

    /// `flag` says which of some templates pass.
    fn retain_whole_values(
        &self,
        ids: Words<'_>,
        flag: impl Fn(&[u32]) -> Result<Vec<u8>, Damage>,
        rows: &mut Vec<u32>,
    ) -> Result<(), Damage> {
        let (last, mut outcome) = (self.templates().len().saturating_sub(1) as u64, Ok(()));
        ids.retain(rows, |ids, rows| {
            // Narrow ids are tried for all that they could be, and some of those are no template's.
            match flag(&ids.iter().map(|&id| id.min(last) as u32).collect::<Vec<_>>()) {
                Ok(flags) => retain_flagged(rows, &flags),
                Err(damage) => outcome = Err(damage),
            }
        });
        outcome
    }

    fn retain_by_text(&self, leaf: &Leaf, rows: &mut Vec<u32>) -> Result<(), Damage> {
        self.retain_rebuilt(|value| leaf.passes(Some(Scalar::Bytes(value))), rows)
    }

    fn retain_rebuilt(&self, passes: impl Fn(&[u8]) -> bool, rows: &mut Vec<u32>) -> Result<(), Damage> {
        let mut coded = Coded::default();
        self.read_coded(rows, &mut coded)?;
        let passes: Vec<_> = coded.values.iter().map(passes).collect();
        vector::retain(rows, &coded.codes, |code| passes[code as usize]);
        Ok(())
    }

    /// For each of `rows`, the flag that `flag` gives its entry.
    fn flag_entries(
        &self,
        rows: &[u32],
        flag: impl FnOnce(&[Entry]) -> Result<Vec<u8>, Damage>,
    ) -> Result<Vec<u8>, Damage> {
        let Some(shared) = self.entries_of(rows) else { return flag(&self.locate(rows)) };
        let mut codes = Vec::new();
        let entries = self.locate(&recode(&shared, self.entries(), 0, &mut codes)?);
        Ok(look_up(&flag(&entries)?, &codes))
    }

    /// For each entry, whether it may be one of the members.
    fn flag_members(&self, members: &StoredIds, entries: &[Entry]) -> Result<Vec<u8>, Damage> {
        let (payloads, mut flags, mut buffer) = (self.all_payloads()?, Vec::with_capacity(entries.len()), Vec::new());
        for same in entries.chunk_by(|a, b| a.template == b.template) {
            let is_id = is_one_hex_id(self.templates().get(same[0].template, &mut buffer)?.text);
            for entry in same {
                flags.push(u8::from(!is_id || members.may_hold(payloads.of(entry)?)));
            }
        }
        Ok(flags)
    }

    /// For each entry, whether its fields may hold all the leaf's stored tokens.
    fn flag_holders(&self, leaf: &Leaf, findings: &TemplateFindings, entries: &[Entry]) -> Result<Vec<u8>, Damage> {
        let all_places = findings.places.get().map_or(&[][..], Vec::as_slice);
        let (mut left, mut loose, anywhere) =
            ((0..entries.len() as u32).collect::<Vec<_>>(), None, TokenPlaces::ANYWHERE);
        for (position, token) in leaf.stored_tokens().enumerate() {
            if position > 0 && left.len() <= FEW_ENTRIES {
                break;
            }
            let (packed, mut all_forms, mut flags) = (self.packed(), 0, vec![0; left.len()]);
            for (flag, &entry) in flags.iter_mut().zip(&left) {
                let Entry { template, first_bit, .. } = entries[entry as usize];
                let places = all_places.get(template as usize).and_then(|places| places.get()?.get(position));
                let places = places.unwrap_or(&anywhere);
                all_forms |= places.loose_forms();
                *flag = places.loose_forms()
                    | (u8::from(places.is_in(PackedFields { bytes: packed, first_bit })) * MAY_HOLD);
            }
            if all_forms != 0 {
                let Payloads { ends, bytes } = match &mut loose {
                    Some(loose) => loose,
                    None => loose.insert(self.all_payloads()?),
                };
                let held = token.forms_held(all_forms, bytes, ends);
                for (flag, &entry) in flags.iter_mut().zip(&left) {
                    *flag &= MAY_HOLD | held.get(entries[entry as usize].payload as usize).map_or(0, |&forms| forms);
                }
            }
            retain_flagged(&mut left, &flags);
        }
        let mut flags = vec![0; entries.len()];
        left.into_iter().for_each(|entry| flags[entry as usize] = 1);
        Ok(flags)
    }
}

impl TemplateFindings {
    /// For each template, whether its values pass. `None` where that depends on their variables.
    pub(crate) fn on_each(
        &self,
        leaf: &Leaf,
        templates: &Templates<'_>,
    ) -> Result<impl Iterator<Item = Option<bool>>, Damage> {
        let verdicts = self.verdicts_of(&Vec::from_iter(0..templates.len() as u32), leaf, templates)?;
        Ok(verdicts.into_iter().map(|verdict| (verdict != DEPENDS).then_some(verdict == PASSES)))
    }

    /// The verdict on each of these templates, tested now if it is not yet known.
    fn verdicts_of(&self, ids: &[u32], leaf: &Leaf, templates: &Templates<'_>) -> Result<Vec<u8>, Damage> {
        let known = self.verdicts.get_or_init(|| (0..templates.len()).map(|_| AtomicU8::new(UNTESTED)).collect());
        let so_far = |&id: &u32| known.get(id as usize).map_or(UNTESTED, |verdict| verdict.load(Acquire));
        if known.len() <= FEW_TEMPLATES && known.len() < ids.len() {
            // Two bits for each make a table that a vector's lanes can all look into at once.
            let all = self.verdicts_of(&(0..known.len() as u32).collect::<Vec<_>>(), leaf, templates)?;
            let table = all.iter().rev().fold(0, |table, &verdict| table << 2 | u32::from(verdict));
            return Ok(vector::map(ids, |id| table.wrapping_shr(id.wrapping_mul(2)) as u8 & 3));
        }
        let (mut verdicts, mut next, mut buffer) = (ids.iter().map(so_far).collect::<Vec<_>>(), 0, Vec::new());
        while let Some(position) = memchr::memchr(UNTESTED, &verdicts[next..]).map(|found| next + found) {
            let slot = known.get(ids[position] as usize).ok_or(Damage::OUT_OF_BOUNDS)?;
            verdicts[position] = match slot.load(Acquire) {
                UNTESTED => self.test(ids[position], leaf, templates, &mut buffer)?,
                since_tested => since_tested,
            };
            slot.store(verdicts[position], Release);
            next = position + 1;
        }
        Ok(verdicts)
    }

    fn test(&self, id: u32, leaf: &Leaf, templates: &Templates<'_>, buffer: &mut Vec<u8>) -> Result<u8, Damage> {
        let (template, verdict_of) = (templates.get(id, buffer)?, |passes| if passes { PASSES } else { FAILS });
        if templates.are_whole_values() || !has_variables(template.text) {
            return Ok(verdict_of(leaf.passes(Some(Scalar::Bytes(template.text)))));
        }
        let verdict = leaf.on_template(template.text);
        if verdict != Verdict::Ambivalent {
            return Ok(verdict_of(verdict == Verdict::Qualified));
        }
        let places: Box<[_]> = leaf.stored_tokens().map(|token| token.places_in(template)).collect::<Result<_, _>>()?;
        if places.iter().any(TokenPlaces::is_nowhere) {
            return Ok(verdict_of(leaf.on_missing_token()));
        }
        if !places.is_empty() {
            let all = self.places.get_or_init(|| (0..templates.len()).map(|_| OnceLock::new()).collect());
            all.get(id as usize).ok_or(Damage::OUT_OF_BOUNDS)?.get_or_init(|| places);
        }
        Ok(DEPENDS)
    }
}
