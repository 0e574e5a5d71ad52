//! Folding: a variable that nearly always has one value in its template goes back into it.
//!
//! [`cut`](super::template::cut) sees one message at a time, so it takes out `ssh2`'s 2 and `HTTP/1.1`'s ones along
//! with what really varies. About a third of the variables in real logs are such constants.

use super::variables::Variables;
use super::{marker, template};
use crate::{ByteReader, Damage};

/// A bit for each of a template's first 64 variables.
pub type Slots = u64;

/// What the values of one template have in common, as far as they have been seen.
pub struct Constants<'a> {
    template: &'a [u8],
    markers: Vec<u8>,
    /// The first value's variables, each with the number of rows that share it.
    first: Vec<(&'a [u8], u32)>,
    rows: u32,
}

/// A template with its constants spelled out.
pub struct Folded {
    /// What to store in place of the template as it was cut.
    pub template: Vec<u8>,
    markers: Vec<u8>,
    slots: Slots,
}

impl<'a> Constants<'a> {
    /// Before any value has been seen.
    pub fn new(template: &'a [u8]) -> Self {
        Self { template, markers: marker::markers(template).collect(), first: Vec::new(), rows: 0 }
    }

    /// Takes in a value that so many rows have, and returns the slots in which it equals the first.
    pub fn add(&mut self, variables: &'a [u8], rows: u32) -> Slots {
        let variables = Variables::new(&self.markers, variables);
        if self.rows == 0 {
            self.first = variables.clone().take(Slots::BITS as usize).map(|variable| (variable, 0)).collect();
        }
        self.rows += rows;
        let mut equal = 0;
        for (slot, ((first, sharing), variable)) in self.first.iter_mut().zip(variables).enumerate() {
            // They are a few bytes long, and compared sooner than a call of `memcmp` returns.
            if first.len() == variable.len() && first.iter().zip(variable).all(|(a, b)| a == b) {
                (*sharing, equal) = (*sharing + rows, equal | 1 << slot);
            }
        }
        equal
    }

    /// `None` if another template would take more room than it saves.
    pub fn fold(self) -> Result<Option<Folded>, Damage> {
        let is_constant = |sharing: u32| sharing >= self.rows - self.rows / 8;
        let constants = self.first.iter().enumerate().filter(|&(slot, &(variable, sharing))| {
            is_constant(sharing) && can_be_spelled(self.markers[slot], variable)
        });
        let saved: usize = constants.clone().map(|(_, (variable, sharing))| variable.len() * *sharing as usize).sum();
        if saved <= self.template.len() {
            return Ok(None);
        }
        let slots = constants.fold(0, |slots, (slot, _)| slots | 1 << slot);
        let mut template = Vec::new();
        for (slot, piece) in self.template.split_inclusive(|&byte| marker::is_marker(byte)).enumerate() {
            match self.first.get(slot).filter(|_| has(slots, slot)) {
                Some((variable, _)) => template::fill(piece, variable, &mut template)?,
                None => template.extend_from_slice(piece),
            }
        }
        Ok(Some(Folded { template, markers: self.markers, slots }))
    }
}

impl Folded {
    /// Whether it can stand for a value, given what [`Constants::add`] said of that.
    pub fn fits(&self, equal: Slots) -> bool {
        self.slots & !equal == 0
    }

    /// Appends those of a value's variables that are still variables.
    pub fn put_variables(&self, variables: &[u8], out: &mut Vec<u8>) {
        let kept = Variables::new(&self.markers, variables).enumerate().filter(|(slot, _)| !has(self.slots, *slot));
        kept.for_each(|(_, variable)| out.extend_from_slice(variable));
    }
}

/// A template is UTF-8, and a mixed variable need not be.
fn can_be_spelled(marker: u8, variable: &[u8]) -> bool {
    marker != marker::MIXED || ByteReader::new(variable).bytes().is_ok_and(template::can_be_whole)
}

fn has(slots: Slots, slot: usize) -> bool {
    slots.unbounded_shr(slot as u32) & 1 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_go_back_into_the_template_and_a_rare_exception_keeps_the_old_one() {
        let text = |n: u32| format!("ssh2 from 10.0.{}.{n} as 0xbeef in x7k2p {}", u8::from(n == 50), "7 ".repeat(70));
        let cut = |text: &str| {
            let (mut template, mut variables) = (Vec::new(), Vec::new());
            template::cut(text.as_bytes(), &mut template, &mut variables, |_| {});
            (template, variables)
        };
        let values: Vec<_> = (0..100).map(|n| cut(&text(n))).collect();
        let mut constants = Constants::new(&values[0].0);
        let equal: Vec<_> = values.iter().map(|(_, variables)| constants.add(variables, 1)).collect();
        let folded = constants.fold().unwrap().unwrap();
        assert!(folded.template.starts_with(b"ssh2 from 10.0.0.\xf8 as 0xbeef in x7k2p 7 7 "));
        for (n, ((_, variables), equal)) in (0..).zip(values.iter().zip(equal)) {
            assert_eq!(folded.fits(equal), n != 50);
            let (mut left, mut back) = (Vec::new(), Vec::new());
            folded.put_variables(variables, &mut left);
            template::fill(&folded.template, &left, &mut back).unwrap();
            assert_eq!(back == text(n).as_bytes(), n != 50);
        }
    }
}
