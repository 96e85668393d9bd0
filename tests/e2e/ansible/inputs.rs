//! What a playbook is given.

use serde_json::json;
use windlass_tests::{ClosedPort, Process, files_under, tool};

use super::{play, playbook, playbook_with, secret, start, succeeds};

#[test]
fn variables_keep_their_types_are_never_evaluated_and_stay_out_of_arguments() {
    let Some(cluster) = start() else { return };
    let values = json!({
        "braces": "{{ params.braces }}", "nested": [{"braces": "{{ params.braces }}"}],
        "digits": "123", "word": "true", "spaced": "a b\n😀", "number": 1.5, "flag": true, "none": null,
    });
    let look = "tr '\\0' '\\n' < /proc/$PPID/cmdline > $SANDBOX/arguments; \
                stat -c %a $(sed -n 's/^--extra-vars=@//p' $SANDBOX/arguments) > $SANDBOX/mode";
    let tasks = json!([
        {"set_stats": {"data": {"values": "{{ values }}", "facts": "{{ windlass }}",
                                "env": "{{ lookup('env', 'GREETING') }}"}}},
        {"debug": {"msg": "{{ password }} {{ lookup('pipe', look) }}"}, "vars": {"look": look}},
    ]);
    let variables = json!({"values": values, "password": "{{ secrets.db.password }}"});
    let spec = json!({"extra_vars": variables, "env": {"GREETING": "hello"}});
    let manifest = secret("db", json!({"password": "hunter2"})) + &playbook("app", tasks, spec);
    let status = succeeds(&cluster, "app", &manifest);

    let expected = values.to_string().replace("params.braces", "6*7");
    let outputs = status.outputs();
    assert_eq!(outputs["values"].to_string(), expected);
    assert_eq!(outputs["env"], "hello");
    assert_eq!(outputs["facts"]["resource"]["name"], "app");
    assert_eq!(outputs["facts"]["run"]["id"], 1);
    assert_eq!(outputs["facts"]["task"]["name"], "play");
    assert_eq!(cluster.sandbox.read("mode"), "600\n");
    assert!(!cluster.sandbox.read("arguments").contains("hunter2"));
    cluster.run("logs app play").says("***").never_says("hunter2");
    let left = files_under(&cluster.runners[0].data_dir());
    assert!(!left.iter().any(|it| it.ends_with("vars.json")));
}

#[test]
fn a_key_that_would_make_ansible_evaluate_the_variables_is_refused() {
    let Some(cluster) = start() else { return };
    let spec = json!({"extra_vars": {"a": {"__ansible_unsafe": 1}}});
    let shown = cluster.apply_and_wait(&playbook("app", json!([]), spec));
    shown.fails().says("`__ansible_unsafe` is Ansible's own");
}

#[test]
fn an_inventory_is_a_list_a_map_or_text_and_limit_and_tags_narrow_the_run() {
    let Some(cluster) = start() else { return };
    let seen = "{{ inventory_hostname }}={{ note | default('') }}";
    let tasks = json!([
        {"set_stats": {"data": {"seen": [seen]}}, "tags": ["one"], "throttle": 1},
        {"fail": {}, "tags": ["one", "two"]},
        {"fail": {}},
    ]);
    let groups =
        json!({"web": {"hosts": {"w": {"note": "{{ params.braces }}"}, "left-out": null}}});
    for (name, inventory, expected) in [
        ("list", json!(["b", "left-out", "a"]), json!(["b=", "a="])),
        ("map", groups, json!(["w={{ 6*7 }}"])),
        ("text", json!("[web]\nw note=ini\nleft-out\n"), json!(["w=ini"])),
    ] {
        let spec = json!({
            "inventory": inventory, "limit": "all:!left-out", "job_tags": "one", "skip_tags": "two",
        });
        let status = succeeds(&cluster, name, &playbook(name, tasks.clone(), spec));
        assert_eq!(status.outputs()["seen"], expected);
    }
}

#[test]
fn a_vault_opens_with_the_password_in_a_secret() {
    let (Some(cluster), Some(vault)) = (start(), tool("ansible-vault", "Ansible")) else {
        return;
    };
    cluster.sandbox.write("password", "0pen-sesame");
    cluster.sandbox.write("vault.yml", "treasure: gold");
    let mut command = cluster.sandbox.command(vault);
    command
        .args(["encrypt", "--vault-password-file", "password", "vault.yml"])
        .env("LC_ALL", "C.UTF-8");
    let mut process = Process::spawn(&cluster.sandbox, &mut command);
    process.finish().succeeds();
    let files = json!({
        "play.yml": play(json!([{"set_stats": {"data": {"found": "{{ treasure }}"}}}])),
        "group_vars/all.yml": cluster.sandbox.read("vault.yml"),
    });
    let manifest = playbook_with("app", files, json!({"vaultPassword": "vault"}), json!({}));
    let shown = cluster.apply_and_wait(&(secret("vault", json!({"other": "zzzz"})) + &manifest));
    shown.fails().says("needs the key `vaultPassword` or `password`");
    cluster.apply(&secret("vault", json!({"password": "0pen-sesame"})));
    cluster.run("retry app --wait").succeeds();
    assert_eq!(cluster.describe("app").outputs()["found"], "gold");
}

#[test]
fn requirements_are_installed_for_the_attempt_beside_what_ansible_cfg_names() {
    let Some(cluster) = start() else { return };
    let sets = |name: &str| json!([{"set_stats": {"data": {name: true}}}]).to_string();
    let sandbox = &cluster.sandbox;
    sandbox.write("packed/tasks/main.yml", sets("role"));
    sandbox.write("packed/meta/main.yml", "dependencies: []");
    let mut tar = sandbox.command("tar");
    tar.args(["-czf", "packed.tar.gz", "packed"]);
    Process::spawn(sandbox, &mut tar).finish().succeeds();

    let requirements = json!({
        "roles": [{"src": sandbox.path("packed.tar.gz"), "name": "packed"}],
        "collections": [{"name": "vendor/tools", "type": "dir"}],
    });
    let galaxy = json!({
        "namespace": "acme", "name": "tools", "version": "1.0.0", "readme": "x", "authors": ["x"],
    });
    let roles = ["packed", "acme.tools.inner", "own"];
    let callback = "from ansible.plugins.callback import CallbackBase\n\
                    class CallbackModule(CallbackBase):\n  \
                    def v2_playbook_on_stats(self, stats): print('own callback')\n";
    let files = json!({
        "play.yml": play(roles.map(|name| json!({"import_role": {"name": name}})).into()),
        "requirements.yml": requirements.to_string(),
        "vendor/tools/galaxy.yml": galaxy.to_string(),
        "vendor/tools/roles/inner/tasks/main.yml": sets("collection"),
        "ansible.cfg": "[defaults]\nroles_path = ours\ncallback_plugins = ours/callbacks\n",
        "ours/own/tasks/main.yml": sets("own"),
        "ours/callbacks/own.py": callback,
    });
    // Nothing here needs a server; if that changed, none but this machine would be asked.
    let closed = ClosedPort::reserve();
    let env = json!({"ANSIBLE_GALAXY_SERVER": format!("http://{}", closed.address())});
    let spec = json!({"requirements": "requirements.yml", "env": env});
    let status = succeeds(&cluster, "app", &playbook_with("app", files, spec, json!({})));
    let expected = json!({"role": true, "collection": true, "own": true});
    assert_eq!(*status.outputs(), expected);
    cluster.run("logs app play").says("own callback");
    let home = files_under(&sandbox.path("home"));
    assert!(!home.iter().any(|it| it.ends_with("main.yml")), "{home:?}");
}
