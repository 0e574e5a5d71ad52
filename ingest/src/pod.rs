//! The names that the path of a container's log gives, on a node of Kubernetes.

pub(crate) const POD: &str = "k8s.pod.name";
pub(crate) const CONTAINER: &str = "k8s.container.name";
/// OpenTelemetry's names, so that rows from a file and from a Collector are found alike.
const KEYS: [&str; 3] = ["k8s.namespace.name", POD, CONTAINER];

/// The keys and values for the namespace, the pod and the container, if the path has one of the kubelet's two forms.
/// None of those names can hold an underscore.
pub fn pod_names(path: &str) -> Option<[(&'static str, &str); 3]> {
    let mut steps = path.rsplit('/');
    let (stem, _rotation) = steps.next()?.rsplit_once(".log")?;
    let names = if stem.bytes().all(|byte| byte.is_ascii_digit()) {
        // pods/NAMESPACE_POD_UID/CONTAINER/N.log
        let (container, [namespace, pod, uid]) = (steps.next()?, three_names(steps.next()?)?);
        (is_id(uid) || steps.next() == Some("pods")).then_some([namespace, pod, container])?
    } else {
        // containers/POD_NAMESPACE_CONTAINER-ID.log
        let (names, id) = stem.rsplit_once('-')?;
        let [pod, namespace, container] = three_names(names)?;
        let is_whole_id = is_id(id) && id.len() == 64;
        (is_whole_id || steps.next() == Some("containers")).then_some([namespace, pod, container])?
    };
    Some([0, 1, 2].map(|at| (KEYS[at], names[at])))
}

fn three_names(text: &str) -> Option<[&str; 3]> {
    let mut names = text.split('_');
    let three = [names.next()?, names.next()?, names.next()?];
    (names.next().is_none() && !three.contains(&"")).then_some(three)
}

fn is_id(text: &str) -> bool {
    text.len() >= 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_their_names_and_other_paths_none() {
        let (uid, id) = ("0b9c2f4e-1111-4222-8333-444455556666", "ab".repeat(32));
        let names = |path: &str| pod_names(path).map(|names| names.map(|(_, name)| name).join(" "));
        for path in [
            format!("saved/shop_cart-7d_{uid}/web-ui/0.log"),
            "/var/log/pods/shop_cart-7d_1/web-ui/12.log.20260301-100000.gz".to_owned(),
            format!("cart-7d_shop_web-ui-{id}.log"),
        ] {
            assert_eq!(names(&path).as_deref(), Some("shop cart-7d web-ui"), "{path}");
        }
        for path in ["my_app_2026/web/1.log", "a_b_c-1.log", "0.log", "pods/a_b/c/0.log"] {
            assert_eq!(names(path), None, "{path}");
        }
    }
}
