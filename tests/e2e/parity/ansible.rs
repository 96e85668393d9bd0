//! Beside `ansible-playbook`. The plays append what they do to `$TRACE`, which is compared.

use serde_json::{Value, json};
use windlass_tests::{Cluster, Process, RunnerSetup, resource, tool};

use super::{Files, write};

/// The exit code of `ansible-playbook`.
const HOST_FAILED: i32 = 2;

struct Layout {
    files: Files,
    /// The folder in which a person starts `ansible-playbook`, and its arguments.
    command: (&'static str, &'static str),
    /// The same, as a task's spec.
    spec: Value,
    /// What the bare tool does, so that the two cannot agree by doing nothing.
    trace: &'static [&'static str],
    succeeds: bool,
}

/// A project whose playbook `site.yml` is run from its root, and succeeds.
fn site(files: Files, trace: &'static [&'static str]) -> Layout {
    let spec = json!({"playbook": "site.yml"});
    Layout { files, command: ("", "site.yml"), spec, trace, succeeds: true }
}

fn compare(name: &str, layout: Layout) {
    let Some(program) = tool("ansible-playbook", "Ansible") else { return };
    let (tools, inherited) = (program.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let path = format!("{tools}:{inherited}");
    let cluster = Cluster::with(&[], [RunnerSetup::named("a").env("PATH", &path)]);
    let (sandbox, (folder, arguments)) = (&cluster.sandbox, layout.command);
    // Hosts take turns in no fixed order.
    let sorted_trace = || {
        let mut lines = cluster.trace.take();
        lines.sort();
        lines
    };

    write(sandbox, "bare", layout.files);
    let mut command = sandbox.command(&program);
    command.args(arguments.split_whitespace()).current_dir(sandbox.path("bare").join(folder));
    let bare = Process::spawn(sandbox, command.env("LC_ALL", "C.UTF-8")).finish();
    if layout.succeeds {
        bare.succeeds()
    } else {
        bare.exits(HOST_FAILED)
    };
    assert_eq!(sorted_trace(), layout.trace, "{name}, by the bare tool");

    write(sandbox, "project", layout.files);
    let task = json!({"name": "play", "kind": "Ansible", "spec": layout.spec});
    let spec = json!({"source": {"path": sandbox.path("project")}, "tasks": [task]});
    let ours = cluster.apply_and_wait(&resource("app", &spec.to_string()));
    if layout.succeeds {
        ours.succeeds()
    } else {
        ours.fails()
    };
    assert_eq!(sorted_trace(), layout.trace, "{name}, by Windlass");
}

/// Records each host, with its variable `note`.
const NOTE_ALL: &str = "
- hosts: all
  connection: local
  gather_facts: false
  tasks: [{raw: 'echo {{ inventory_hostname }} {{ note }} >> $TRACE'}]";

layouts! { compare:
    inventories_and_roles_named_by_ansible_cfg => site(
        &[
            ("ansible.cfg", "[defaults]\ninventory = envs/prod,extra.ini\nroles_path = shared\n"),
            ("envs/prod/hosts.yml", "web: {hosts: {web1: , web2: }}"),
            ("envs/prod/group_vars/web.yml", "port: 80"),
            ("envs/prod/host_vars/web2.yml", "port: 81"),
            ("extra.ini", "[db]\ndb1\n"),
            ("shared/serve/defaults/main.yml", "port: 1"),
            ("shared/serve/tasks/main.yml", "[{raw: 'echo {{ inventory_hostname }} {{ port }} >> $TRACE'}]"),
            ("site.yml", "[{hosts: all, connection: local, gather_facts: false, roles: [serve]}]"),
        ],
        &["db1 1", "web1 80", "web2 81"],
    ),
    project_in_a_subfolder_with_an_inventory_script => Layout {
        command: ("ops", "plays/site.yml"),
        spec: json!({"playbook": "ops/plays/site.yml"}),
        ..site(
            &[
                ("ops/ansible.cfg", "[defaults]\ninventory = hosts.sh\n"),
                (
                    "ops/hosts.sh",
                    r#"#!/bin/sh
echo '{"web": ["web1"], "_meta": {"hostvars": {"web1": {"note": "scripted"}}}}'"#,
                ),
                ("ops/plays/site.yml", NOTE_ALL),
            ],
            &["web1 scripted"],
        )
    },
    hosts_of_the_task_in_place_of_those_of_ansible_cfg => Layout {
        command: ("", "-i one,two -l two -e note=given site.yml"),
        spec: json!({
            "playbook": "site.yml", "inventory": ["one", "two"], "limit": "two",
            "extra_vars": {"note": "given"},
        }),
        ..site(
            &[
                ("ansible.cfg", "[defaults]\ninventory = hosts\n[inventory]\nenable_plugins = host_list, ini\n"),
                ("hosts", "three"),
                ("site.yml", NOTE_ALL),
            ],
            &["two given"],
        )
    },
    own_plugins_collection_and_vault_password_file => site(
        &[
            (
                "ansible.cfg",
                "[defaults]\ninventory = hosts\ncollections_path = vendor\nfilter_plugins = filters\n\
                 callback_plugins = hooks\nstdout_callback = minimal\nvault_password_file = unlock.sh\n",
            ),
            ("hosts", "web1 ansible_connection=local"),
            ("unlock.sh", "#!/bin/sh\necho unlocked >> $TRACE; echo sesame"),
            ("filters/loud.py", "class FilterModule:\n  def filters(self): return {'loud': str.upper}"),
            (
                "hooks/done.py",
                "import os\nfrom ansible.plugins.callback import CallbackBase\n\
                 class CallbackModule(CallbackBase):\n  \
                 def v2_playbook_on_stats(self, stats): os.system('echo done >> $TRACE')",
            ),
            (
                "vendor/ansible_collections/acme/site/roles/greet/tasks/main.yml",
                "[{raw: 'echo {{ inventory_hostname | loud }} >> $TRACE'}]",
            ),
            ("site.yml", "[{hosts: all, gather_facts: false, roles: [acme.site.greet]}]"),
        ],
        &["WEB1", "done", "unlocked"],
    ),
    optional_groups_allowed_by_ansible_cfg => site(
        &[
            ("ansible.cfg", "[defaults]\ninventory = hosts\n[inventory]\nhost_pattern_mismatch = ignore\n"),
            ("hosts", "[web]\nweb1 note=up\n[cache]\n"),
            ("all.yml", NOTE_ALL),
            ("site.yml", "[{hosts: 'cache:queue', tasks: [{fail: }]}, {import_playbook: all.yml}]"),
        ],
        &["web1 up"],
    ),
    hosts_made_by_the_first_play_and_no_inventory => site(
        &[
            ("all.yml", NOTE_ALL),
            (
                "site.yml",
                "
- hosts: localhost
  gather_facts: false
  tasks: [{add_host: {name: vm1, note: new}}]
- {hosts: windows, tasks: [{fail: }]}
- import_playbook: all.yml",
            ),
        ],
        &["vm1 new"],
    ),
    plays_of_only_meta_tasks => site(
        &[
            ("ansible.cfg", "[defaults]\ninventory = hosts\ngathering = explicit\n"),
            ("hosts", "web1"),
            ("site.yml", "[{hosts: all, tasks: [{meta: clear_facts}, {meta: end_play}, {fail: }]}]"),
        ],
        &[],
    ),
    rolling_update_that_stops_at_a_failed_batch => Layout {
        succeeds: false,
        ..site(
            &[
                ("ansible.cfg", "[defaults]\ninventory = hosts\nforce_handlers = yes\ntransport = local\n"),
                ("hosts", "web[1:3]"),
                (
                    "site.yml",
                    "
- hosts: all
  serial: 1
  gather_facts: false
  handlers: [{name: restart, raw: 'echo restarted {{ inventory_hostname }} >> $TRACE'}]
  tasks:
    - {debug: , changed_when: true, notify: restart}
    - {fail: , when: inventory_hostname == 'web2'}",
                ),
            ],
            &["restarted web1", "restarted web2"],
        )
    },
}
