//! A playbook that reaches a real sshd on loopback.

use std::{
    fs,
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
};

use serde_json::json;
use windlass_tests::{Process, Sandbox, eventually, tool, until};

use super::{play, playbook_with, secret, start};

/// The id of `nobody`, which sshd runs as if the tests run as root.
const UNPRIVILEGED: u32 = 65534;

/// An sshd with no privileges. Its one account, `deploy`, is known only to it, and takes the key
/// `ssh/user`.
fn start_sshd(sandbox: &Sandbox) -> Option<(Process, u16)> {
    let (sshd, keygen) = (tool("sshd", "SSH")?, tool("ssh-keygen", "SSH")?);
    let accounts = tool("nss_wrapper.pl", "SSH")?.with_file_name("../lib/libnss_wrapper.so");
    fs::create_dir(sandbox.path("ssh")).unwrap();
    for name in ["host", "user", "other"] {
        let mut command = sandbox.command(&keygen);
        command.args(["-q", "-t", "ed25519", "-N", "", "-f", &format!("ssh/{name}")]);
        Process::spawn(sandbox, &mut command).finish().succeeds();
    }
    let (home, own) = (sandbox.path("ssh"), fs::metadata(sandbox.root()).unwrap());
    let (user, group) = match own.uid() {
        0 => (UNPRIVILEGED, UNPRIVILEGED),
        user => (user, own.gid()),
    };
    for path in [&home, &home.join("host")] {
        chown(path, Some(user), Some(group)).unwrap();
    }
    let home = home.display();
    let passwd = format!("deploy:x:{user}:{group}::{home}:/bin/sh\n");
    let (passwd, groups) = (
        sandbox.write("ssh/passwd", passwd),
        sandbox.write("ssh/group", format!("deploy:x:{group}:\n")),
    );
    let config = format!(
        "HostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\nAuthenticationMethods publickey\n\
         AcceptEnv FROM\nStrictModes no\nPidFile none\nSubsystem sftp internal-sftp\n"
    );
    let config = sandbox.write("ssh/config", config);

    // sshd cannot choose a port, and another test may take the one that is chosen for it.
    Some(eventually("sshd to listen", || {
        let address = TcpListener::bind("127.0.0.1:0").ok()?.local_addr().ok()?;
        let mut command = sandbox.command(&sshd);
        command
            .args(["-D", "-e", "-o", &format!("ListenAddress={address}"), "-f"])
            .arg(&config)
            .env("LD_PRELOAD", &accounts)
            .env("NSS_WRAPPER_PASSWD", &passwd)
            .env("NSS_WRAPPER_GROUP", &groups)
            .uid(user)
            .gid(group);
        let mut process = Process::spawn(sandbox, &mut command);
        until("sshd to start or end", || {
            process.stderr().contains("Server listening") || !process.is_running()
        });
        let said = process.stderr();
        assert!(process.is_running() || said.contains("in use"), "{said}");
        process.is_running().then_some((process, address.port()))
    }))
}

#[test]
fn a_host_is_reached_only_with_the_right_key_and_only_if_its_own_key_is_known() {
    let Some(cluster) = start() else { return };
    let sandbox = &cluster.sandbox;
    let Some((_sshd, port)) = start_sshd(sandbox) else {
        return;
    };
    let tasks = json!([
        {"script": "where.sh", "register": "ran"},
        {"set_stats": {"data": {"connection": "{{ ran.stdout | trim }}"}}},
    ]);
    let files = json!({"play.yml": play(tasks), "where.sh": "#!/bin/sh\necho $SSH_CONNECTION\n"});
    let spec = json!({
        "inventory": [format!("127.0.0.1:{port}")],
        "sshKey": "ssh",
        "extra_vars": {"ansible_user": "deploy", "ansible_ssh_common_args": "-F none -o IdentitiesOnly=yes"},
    });
    let apply = |name: &str, key: &str, host: &str| {
        let known = format!("[127.0.0.1]:{port} {}", sandbox.read(&format!("ssh/{host}.pub")));
        let key = sandbox.read(&format!("ssh/{key}"));
        let secret = secret("ssh", json!({"sshKey": key.trim(), "knownHosts": known}));
        let manifest = playbook_with(name, files.clone(), spec.clone(), json!({}));
        cluster.apply_and_wait(&(secret + &manifest))
    };

    apply("app", "user", "host").succeeds();
    let status = cluster.describe("app");
    let connection = status.outputs()["connection"].as_str().unwrap();
    assert!(connection.ends_with(&format!("127.0.0.1 {port}")), "{connection}");
    // The first connection is still open, and must be of no use to these.
    apply("wrong-key", "other", "host").fails().says("Permission denied");
    let shown = apply("wrong-host", "user", "other").fails();
    shown.says("Host key verification failed");
}

#[test]
fn no_setting_of_a_project_lets_in_a_host_key_that_known_hosts_lacks() {
    let Some(cluster) = start() else { return };
    let sandbox = &cluster.sandbox;
    let Some((_sshd, port)) = start_sshd(sandbox) else {
        return;
    };
    let line =
        |key: &str| format!("[127.0.0.1]:{port} {}", sandbox.read(&format!("ssh/{key}.pub")));
    let (real, socket) = (sandbox.write("real_hosts", line("host")), sandbox.path("shared"));
    let (real, socket) = (real.display(), socket.display());
    let config = format!(
        "[defaults]\ninventory = hosts\nhost_key_checking = False\nremote_user = deploy\n\
         [ssh_connection]\nssh_extra_args = -o SetEnv=FROM=project\n\
         ssh_args = -F ssh_config -o StrictHostKeyChecking=no -o UserKnownHostsFile={real} \
         -o ControlMaster=auto -o ControlPersist=20s -o ControlPath={socket}\n"
    );
    let hosts = format!(
        "web ansible_host=127.0.0.1 ansible_port={port} ansible_ssh_host_key_checking=false \
         ansible_ssh_common_args='-o GlobalKnownHostsFile={real}'"
    );
    let files = json!({
        "ansible.cfg": config,
        "hosts": hosts,
        "ssh_config": format!("NoHostAuthenticationForLocalhost yes\nKnownHostsCommand /bin/cat {real}\n"),
        "play.yml": play(json!([
            {"raw": "echo $FROM", "register": "ran"},
            {"set_stats": {"data": {"from": "{{ ran.stdout | trim }}"}}},
        ])),
    });
    let apply = |name: &str, known: &str, connection: &str| {
        let keys = json!({"sshKey": sandbox.read("ssh/user"), "knownHosts": line(known)});
        let spec = json!({"sshKey": "ssh", "extra_vars": {"ansible_connection": connection}});
        let manifest = playbook_with(name, files.clone(), spec, json!({}));
        cluster.apply_and_wait(&(secret("ssh", keys) + &manifest))
    };

    apply("right", "host", "ssh").succeeds();
    assert_eq!(cluster.describe("right").outputs()["from"], "project");
    assert!(!sandbox.path("shared").exists());
    apply("wrong", "other", "ansible.builtin.ssh").fails().says("Host key verification failed");
    apply("paramiko", "other", "paramiko_ssh").fails().says("cannot check keys");
}
