//! Which service a thread belongs to, by the path of its cgroup.

use super::tables::Thread;

/// A container's id has so many hexadecimal digits, and its usual short form so many.
const ID_DIGITS: usize = 64;
const SHORT_ID_DIGITS: usize = 12;

/// A pod's id is a UUID, or for a static pod a hash.
const POD_ID_DIGITS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceKey {
    Unit,
    Container,
    Pod,
    Namespace,
}

impl ServiceKey {
    pub const ALL: [Self; 4] = [Self::Unit, Self::Container, Self::Pod, Self::Namespace];

    pub fn name(self) -> &'static str {
        match self {
            Self::Unit => "unit",
            Self::Container => "container",
            Self::Pod => "pod",
            Self::Namespace => "namespace",
        }
    }

    /// Empty if the thread has none.
    pub fn of(self, thread: &Thread) -> &str {
        let mut innermost_first = thread.cgroup.as_deref().unwrap_or_default().rsplit('/');
        let pod = thread.pod.as_deref().and_then(|pod| pod.split_once('/'));
        let found = match self {
            // A container's scope is only its id again.
            Self::Unit => innermost_first.find(|name| {
                [".service", ".scope"].iter().any(|it| name.ends_with(it))
                    && container(name).is_none()
            }),
            Self::Container => innermost_first.find_map(container),
            Self::Pod => pod.map(|(_, name)| name),
            Self::Namespace => pod.map(|(namespace, _)| namespace),
        };
        found.unwrap_or_default()
    }
}

fn is_hexadecimal(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|it| it.is_ascii_hexdigit())
}

/// Runtimes name a cgroup like `ID` or `cri-containerd-ID.scope`.
fn container(cgroup: &str) -> Option<&str> {
    let id = cgroup.split(['-', '.', ':']).find(|word| is_hexadecimal(word, ID_DIGITS))?;
    Some(&id[..SHORT_ID_DIGITS])
}

/// The digits of the id of the pod that a cgroup is in. systemd has `_` for its dashes.
pub fn pod_id(cgroup: &str) -> Option<String> {
    cgroup.split('/').find_map(|name| {
        let id = name.trim_end_matches(".slice").rsplit_once("pod")?.1.replace(['-', '_'], "");
        is_hexadecimal(&id, POD_ID_DIGITS).then_some(id)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Pid;

    #[test]
    fn each_runtimes_cgroups_give_their_service() {
        let (id, pod) =
            ("0123456789ab".repeat(6)[..64].to_owned(), "1a2b3c4d_0000_1111_2222_333344445555");
        for (cgroup, unit, container, is_pod) in [
            ("/system.slice/nginx.service".to_owned(), "nginx.service", "", false),
            ("/user.slice/user@0.service/app.slice/run-r1.scope".into(), "run-r1.scope", "", false),
            (format!("/system.slice/docker-{id}.scope/init"), "", "0123456789ab", false),
            (
                format!("/kubepods.slice/kubepods-pod{pod}.slice/crio-{id}.scope"),
                "",
                "0123456789ab",
                true,
            ),
            (
                format!("/kubepods/burstable/pod{}/{id}", pod.replace('_', "-")),
                "",
                "0123456789ab",
                true,
            ),
            ("/kubepods".into(), "", "", false),
        ] {
            assert_eq!(pod_id(&cgroup), is_pod.then(|| pod.replace('_', "")), "{cgroup}");
            let thread =
                Thread { cgroup: Some(cgroup), ..Thread::new(Pid(1), Pid(1), String::new()) };
            assert_eq!(
                [ServiceKey::Unit, ServiceKey::Container].map(|it| it.of(&thread)),
                [unit, container]
            );
        }
    }
}
