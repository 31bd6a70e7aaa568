//! Why bubblewrap fails on this machine, and what makes it work.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::bubblewrap;

const APPARMOR_RESTRICTION: &str = "kernel.apparmor_restrict_unprivileged_userns";
/// The kernel settings that turn user namespaces off when they are 0, each with a value that turns them on.
const NAMESPACE_SWITCHES: [(&str, u32); 2] =
    [("kernel.unprivileged_userns_clone", 1), ("user.max_user_namespaces", 15_000)];
/// What bubblewrap says when AppArmor has let it make a user namespace, but has given it no rights there.
const APPARMOR_SYMPTOMS: [&str; 2] = ["setting up uid map: Permission denied", "RTM_NEWADDR: Operation not permitted"];
/// By the name of a family of distributions in `/etc/os-release`.
const INSTALLERS: [(&str, &str); 5] = [
    ("debian", "apt-get install -y"),
    ("fedora", "dnf install -y"),
    ("arch", "pacman -S"),
    ("suse", "zypper install -y"),
    ("alpine", "apk add"),
];

/// The facts about a machine that decide whether bubblewrap works.
pub(super) struct Host {
    /// The folder that holds `proc`, `etc` and `run`.
    root: PathBuf,
    bwrap: Option<PathBuf>,
    is_root_user: bool,
    is_github_runner: bool,
    is_kubernetes: bool,
}

impl Host {
    pub fn current() -> Self {
        Self {
            root: "/".into(),
            bwrap: bubblewrap::find().and_then(fs::canonicalize).ok(),
            is_root_user: rustix::process::geteuid().is_root(),
            is_github_runner: env::var_os("GITHUB_ACTIONS").is_some(),
            is_kubernetes: env::var_os("KUBERNETES_SERVICE_HOST").is_some(),
        }
    }

    /// The causes of a failure in which bubblewrap printed `log`, each with the commands that remove it.
    pub fn advice(&self, log: &str) -> String {
        let Some(bwrap) = &self.bwrap else { return self.installation() };
        let container = self.container();
        let place = if container.is_some() { " on the container's host" } else { "" };
        let switches = NAMESPACE_SWITCHES.iter().filter(|(name, _)| self.sysctl(name) == Some(0));
        let mut advice: Vec<_> = switches
            .map(|(name, on)| {
                format!("The kernel has user namespaces turned off. Run this{place}:\n{}", set(name, *on))
            })
            .collect();
        if self.is_restricted_by_apparmor(log) {
            let cause = "AppArmor restricts user namespaces, as it does by default since Ubuntu 24.04.";
            advice.push(if container.is_some() {
                format!("{cause} Run this{place}:\n{}", set(APPARMOR_RESTRICTION, 0))
            } else if self.is_github_runner {
                format!("{cause} Add this step to the workflow:\n    - run: sudo sysctl -w {APPARMOR_RESTRICTION}=0")
            } else {
                format!("{cause} To allow them for bubblewrap alone, run:\n{}", apparmor_profile(bwrap))
            });
        }
        advice.extend(container);
        if advice.is_empty() {
            return "bubblewrap must be allowed to create namespaces, and to mount file systems in them. \
                    `sudo dmesg | tail` may show what refused it."
                .into();
        }
        advice.join("\n")
    }

    fn installation(&self) -> String {
        let release = fs::read_to_string(self.root.join("etc/os-release")).unwrap_or_default();
        let is_of = |family: &str| release.lines().any(|line| line.starts_with("ID") && line.contains(family));
        let sudo = if self.is_root_user { "" } else { "sudo " };
        match INSTALLERS.iter().find(|(family, _)| is_of(family)) {
            Some((_, install)) => format!("bubblewrap is not installed. Run:\n    {sudo}{install} bubblewrap"),
            None => "bubblewrap is not installed. Install your system's package `bubblewrap`.".into(),
        }
    }

    fn is_restricted_by_apparmor(&self, log: &str) -> bool {
        match self.sysctl(APPARMOR_RESTRICTION) {
            // Root needs no user namespace.
            Some(restriction) => restriction != 0 && !self.is_root_user,
            None => APPARMOR_SYMPTOMS.iter().any(|symptom| log.contains(symptom)),
        }
    }

    /// What a container has to be started with, if this is one.
    fn container(&self) -> Option<String> {
        let cause = "A container may not create namespaces or mount /proc by default.";
        if self.is_kubernetes {
            return Some(format!(
                "{cause} Give the pod `hostUsers: false`, and this container:\n    securityContext: {{ procMount: \
                 Unmasked, seccompProfile: {{ type: Unconfined }}, appArmorProfile: {{ type: Unconfined }} }}"
            ));
        }
        let (program, own_options) = if self.root.join("run/.containerenv").exists() {
            ("podman", "--security-opt unmask=ALL --security-opt label=disable")
        } else if self.root.join(".dockerenv").exists() {
            ("docker", "--security-opt systempaths=unconfined")
        } else {
            return None;
        };
        let (note, capabilities) = match self.is_root_user {
            true => (" (only root needs --cap-add)", " --cap-add SYS_ADMIN --cap-add NET_ADMIN"),
            false => ("", ""),
        };
        Some(format!(
            "{cause} Start it with these options{note}:\n    {program} run --security-opt seccomp=unconfined \
             --security-opt apparmor=unconfined {own_options}{capabilities} ..."
        ))
    }

    fn sysctl(&self, name: &str) -> Option<u64> {
        fs::read_to_string(self.root.join("proc/sys").join(name.replace('.', "/"))).ok()?.trim().parse().ok()
    }
}

/// The commands that change a kernel setting, now and after each start.
fn set(name: &str, value: u32) -> String {
    format!("    echo {name}={value} | sudo tee -a /etc/sysctl.d/60-user-namespaces.conf\n    sudo sysctl --system")
}

/// The commands that write and load an AppArmor profile for this program.
fn apparmor_profile(bwrap: &Path) -> String {
    let file = "/etc/apparmor.d/bwrap";
    let profile = format!("abi <abi/4.0>, profile bwrap \"{}\" flags=(unconfined) {{ userns, }}", bwrap.display());
    let quoted = shlex::try_quote(&profile).unwrap_or_default();
    format!("    echo {quoted} | sudo tee {file}\n    sudo apparmor_parser -r {file}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const RESTRICTED: (&str, &str) = ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
    const DOCKER: (&str, &str) = (".dockerenv", "");

    /// The advice for an ordinary user of a machine with these files, after `change`.
    fn advice(files: &[(&str, &str)], log: &str, change: impl FnOnce(&mut Host)) -> String {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        }
        let mut host = Host {
            root: root.path().into(),
            bwrap: Some("/opt/my tools/bwrap".into()),
            is_root_user: false,
            is_github_runner: false,
            is_kubernetes: false,
        };
        change(&mut host);
        host.advice(log)
    }

    #[test]
    fn apparmor_gets_a_profile_for_the_bubblewrap_in_use() {
        let profile = r#"echo 'abi <abi/4.0>, profile bwrap "/opt/my tools/bwrap" flags=(unconfined) { userns, }' |"#;
        let symptom = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted";
        for advice in [advice(&[RESTRICTED], "", |_| {}), advice(&[], symptom, |_| {})] {
            assert!(advice.contains(profile) && !advice.contains("sysctl") && !advice.contains("docker"), "{advice}");
        }
        assert!(!advice(&[(RESTRICTED.0, "0\n")], symptom, |_| {}).contains("AppArmor"));
        assert!(!advice(&[RESTRICTED], symptom, |host| host.is_root_user = true).contains("AppArmor"));
        let on_runner = advice(&[RESTRICTED], symptom, |host| host.is_github_runner = true);
        assert!(on_runner.ends_with("- run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"));
    }

    #[test]
    fn a_container_is_told_its_options_and_what_its_host_needs() {
        let in_docker = advice(&[DOCKER], "", |_| {});
        assert!(in_docker.ends_with("apparmor=unconfined --security-opt systempaths=unconfined ..."), "{in_docker}");
        assert!(advice(&[DOCKER], "", |host| host.is_root_user = true).contains("--cap-add SYS_ADMIN"));
        let on_ubuntu = advice(&[DOCKER, RESTRICTED], "", |_| {});
        assert!(on_ubuntu.contains("host:\n    echo kernel.apparmor") && on_ubuntu.ends_with(&in_docker));
        assert!(advice(&[("run/.containerenv", "")], "", |_| {}).contains("podman run"));
        assert!(advice(&[DOCKER], "", |host| host.is_kubernetes = true).contains("procMount: Unmasked"));
    }

    #[test]
    fn a_kernel_switch_or_a_missing_package_is_named() {
        let turned_off = advice(&[("proc/sys/user/max_user_namespaces", "0\n")], "", |_| {});
        assert!(turned_off.contains("echo user.max_user_namespaces=15000 |"), "{turned_off}");
        let release = ("etc/os-release", "ID=rocky\nID_LIKE=\"rhel centos fedora\"\n");
        assert!(advice(&[release], "", |host| host.bwrap = None).ends_with("sudo dnf install -y bubblewrap"));
    }
}
