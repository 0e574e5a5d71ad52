//! From a run's text as it was cut, to the templates and the fields that are stored.
//!
//! A template keeps its layout from run to run, so that a lexicon does not hold it many times over. A value that does
//! not fit the layout is stored as it was cut. Once too many do not, the template gets another layout.

use std::cmp::Reverse;

use grainlog_index::template::{IdTable, Layout, RowFields, Template};

use crate::codec::TemplatesBuilder;
use crate::column::{Interner, Strings};

/// A layout is chosen again if more than one row in this many does not fit it.
const ROWS_FOR_A_MISFIT: u32 = 16;
/// Fewer rows than this say too little of those to come.
const MIN_LAYOUT_ROWS: u32 = 4;

/// The distinct values of a run, each cut into a template and variables.
#[derive(Default)]
pub(super) struct CutRun {
    pub(super) templates: Interner,
    /// Each value's position among `templates`.
    pub(super) ids: Vec<u32>,
    pub(super) variables: Strings,
}

/// How often a run has one of its distinct values.
#[derive(Clone, Copy, Default)]
pub(super) struct Uses {
    pub(super) rows: u32,
    pub(super) pages: u32,
}

#[derive(Default)]
pub(super) struct Packer {
    /// Every template that was cut for the lexicon, and the layout that each has now.
    cut: Interner,
    layouts: Vec<Option<Box<Layout>>>,
    /// Of all the layouts that there have been.
    layout_memory: usize,
}

/// A run's values with their fields.
struct Packed {
    fields: Strings,
    /// Whether each value fits its template's layout.
    fits: Vec<bool>,
}

impl Packer {
    pub(super) fn knows(&self, template: &[u8]) -> bool {
        self.cut.contains(template)
    }

    /// About how many bytes it holds.
    pub(super) fn memory(&self) -> usize {
        self.cut.strings().data.len() + self.layout_memory
    }

    /// Returns each value's id among the `stored` templates, and its [`RowFields`].
    pub(super) fn pack(&mut self, run: &CutRun, uses: &[Uses], stored: &mut TemplatesBuilder) -> (Vec<u32>, Strings) {
        let templates = run.templates.strings();
        let numbers: Vec<_> = templates.iter().map(|template| self.cut.intern(template) as usize).collect();
        self.layouts.resize_with(self.cut.len(), || None);
        let mut layouts: Vec<_> = numbers.iter().map(|&number| self.layouts[number].take()).collect();

        let first = layouts.iter().any(Option::is_some).then(|| pack_values(run, &layouts, |_| None));
        let is_new = choose_layouts(run, uses, first.as_ref().map_or(&[], |first| &first.fits), &mut layouts);
        let new_layouts =
            layouts.iter().zip(&is_new).filter_map(|(layout, &is_new)| layout.as_ref().filter(|_| is_new));
        self.layout_memory += new_layouts.map(|layout| layout.memory()).sum::<usize>();
        let packed = match first {
            Some(first) if !is_new.contains(&true) => first,
            first => pack_values(run, &layouts, |value| {
                let first = first.as_ref().filter(|_| !is_new[run.ids[value] as usize])?;
                Some((first.fields.get(value), first.fits[value]))
            }),
        };

        // Each template can be stored in two forms. The commonest get the lowest ids, which a page packs in fewer bits.
        let forms = run.ids.iter().zip(&packed.fits).map(|(&id, &fits)| 2 * id as usize + usize::from(fits));
        let mut counts = vec![0; 2 * templates.len()];
        forms.clone().for_each(|form| counts[form] += 1);
        let mut used: Vec<_> = (0..counts.len()).filter(|&form| counts[form] > 0).collect();
        used.sort_by_key(|&form| Reverse(counts[form]));
        let mut ids = vec![0; counts.len()];
        for form in used {
            let layout = layouts[form / 2].as_ref().filter(|_| form % 2 == 1);
            let as_cut = Template { text: templates.get(form / 2), fields: &[] };
            ids[form] = stored.add(layout.map_or(as_cut, |layout| layout.template()), counts[form]);
        }
        numbers.into_iter().zip(layouts).for_each(|(number, layout)| self.layouts[number] = layout);
        (forms.map(|form| ids[form]).collect(), packed.fields)
    }
}

/// As [`Packer::pack`], for a run of ids that would take a quarter less in one [`IdTable`] than in its pages.
pub(super) fn pack_as_ids(run: &CutRun, uses: &[Uses], stored: &mut TemplatesBuilder) -> Option<(Vec<u32>, Strings)> {
    let templates = run.templates.strings();
    let values = || run.ids.iter().zip(run.variables.iter()).zip(uses).map(|((&id, bytes), uses)| (id, bytes, uses));
    let pays = |wanted: u32| {
        let (mut once, mut in_pages, mut rows) = (0, 0, 0);
        for (_, bytes, uses) in values().filter(|&(id, ..)| id == wanted) {
            (once, in_pages, rows) =
                (once + bytes.len(), in_pages + bytes.len() * uses.pages as usize, rows + uses.rows);
        }
        let positions = rows as usize * (run.ids.len().ilog2() as usize + 1) / 8;
        once * 4 > run.variables.data.len() * 3 && (once + positions) * 4 < in_pages * 3
    };
    let wanted = (0..templates.len() as u32).find(|&id| templates.get(id as usize).len() == 1 && pays(id))?;
    let own = values().filter(|&(id, ..)| id == wanted).map(|(_, bytes, _)| bytes);
    let table = IdTable::new(templates.get(wanted as usize), own)?;
    let add = |(text, id)| stored.add(if id == wanted { table.template() } else { Template { text, fields: &[] } }, 1);
    let ids: Vec<_> = templates.iter().zip(0..).map(add).collect();
    let (mut fields, mut position) = (Strings::default(), 0);
    for (id, bytes, _) in values() {
        match id == wanted {
            true => table.pack(position, &mut fields.data),
            false => RowFields::put_loose(bytes, &mut fields.data),
        }
        position += u32::from(id == wanted);
        fields.end_string();
    }
    Some((run.ids.iter().map(|&id| ids[id as usize]).collect(), fields))
}

/// `done` gives the outcome for a value that need not be packed again.
fn pack_values<'a>(
    run: &CutRun,
    layouts: &[Option<Box<Layout>>],
    done: impl Fn(usize) -> Option<(&'a [u8], bool)>,
) -> Packed {
    let mut fields = Strings::default();
    fields.data.reserve(run.variables.data.len() + run.ids.len());
    let fits = run.ids.iter().zip(run.variables.iter()).enumerate().map(|(value, (&id, variables))| {
        if let Some((bytes, fits)) = done(value) {
            fields.push(bytes);
            return fits;
        }
        let fits = layouts[id as usize].as_ref().is_some_and(|layout| layout.pack(variables, &mut fields.data));
        if !fits {
            RowFields::put_loose(variables, &mut fields.data);
        }
        fields.end_string();
        fits
    });
    Packed { fits: fits.collect(), fields }
}

/// Gives a new layout to each template with many values that do not fit, and says which those are.
fn choose_layouts(run: &CutRun, uses: &[Uses], fits: &[bool], layouts: &mut [Option<Box<Layout>>]) -> Vec<bool> {
    let (mut all, mut misfits) = (vec![0; layouts.len()], vec![0; layouts.len()]);
    for (value, &id) in run.ids.iter().enumerate() {
        all[id as usize] += uses[value].rows;
        misfits[id as usize] += if fits.get(value) == Some(&true) { 0 } else { uses[value].rows };
    }
    let is_due = |(all, misfits): (u32, u32)| misfits >= MIN_LAYOUT_ROWS && misfits > all / ROWS_FOR_A_MISFIT;
    let mut members: Vec<_> = all.into_iter().zip(misfits).map(|rows| is_due(rows).then(Vec::new)).collect();
    for (&id, value) in run.ids.iter().zip(0u32..) {
        members[id as usize].iter_mut().for_each(|members| members.push(value));
    }
    let value = |value: u32| (run.variables.get(value as usize), uses[value as usize].rows);
    let templates = run.templates.strings().iter().zip(members);
    let chosen = templates.map(|(template, members)| Layout::choose(template, members?.into_iter().map(value)));
    chosen
        .zip(layouts)
        .map(|(chosen, layout)| chosen.map(|chosen| *layout = Some(Box::new(chosen))).is_some())
        .collect()
}
