//! The fields that say where a line comes from.

use super::line_field::{LineField, ValueKind};

/// The sides of a line's source: its service, host, container and file. Each has some things that a row may name side by
/// side, such as a pod and its container, and each of those has its usual names, which match in any letter case.
pub(super) const SOURCE_NAMES: [&[&[&str]]; 4] = [
    &[&["service", "service.name", "service_name", "servicename"], &["app", "appname", "app_name", "program", "job"]],
    &[&["host", "hostname", "host.name", "node", "instance"], &["service.instance.id"]],
    &[
        &["pod", "k8s.pod.name", "kubernetes.pod_name"],
        &["container", "container_name", "container.name", "k8s.container.name", "kubernetes.container_name"],
        &["k8s.namespace.name", "kubernetes.namespace_name"],
    ],
    &[&["file", "_file", "filename", "log.file.path", "source"]],
];

/// Marks the fields that name this line's source, whether they are columns or keys of a map.
pub(super) fn mark_sources(line: &mut [LineField]) {
    for names in SOURCE_NAMES.iter().copied().flatten() {
        let rank = |field: &LineField| {
            let is_value = field.kind != ValueKind::Nested && !field.text.is_empty();
            // A shipper may nest them, as in `resource.host.name`. A single word could be anything's, as in `http.host`.
            let ends_with =
                |name: &&str| name.contains('.') && field.name.strip_suffix(name).is_some_and(|it| it.ends_with('.'));
            let nested = || names.iter().position(ends_with).map(|position| names.len() + position);
            names.iter().position(|name| field.name.eq_ignore_ascii_case(name)).or_else(nested).filter(|_| is_value)
        };
        let each = line.iter_mut().flat_map(|field| match field.entries.is_empty() {
            true => std::slice::from_mut(field),
            false => &mut field.entries[..],
        });
        let ranked = each.filter_map(|field| Some((rank(field)?, field)));
        if let Some((_, field)) = ranked.min_by_key(|(rank, _)| *rank) {
            field.is_source = true;
        }
    }
}

/// The name and the value of each field that tells a line's source. Its neighbours have the same values there.
pub fn sources_of(line: &[LineField]) -> Vec<(String, &str)> {
    let own = line.iter().filter(|field| field.is_source).map(|field| (field.name.clone(), field));
    let entries = line.iter().flat_map(|map| map.entries.iter().map(move |entry| (map, entry)));
    let entries = entries.filter(|(_, entry)| entry.is_source);
    let entries = entries.map(|(map, entry)| (format!("{}.{}", map.name, entry.name), entry));
    own.chain(entries).map(|(name, field)| (name, field.text.as_str())).collect()
}
