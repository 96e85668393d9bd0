//! Beside `git clone --recurse-submodules`: a task sees the files of the clone, whether its source
//! is the repository or the clone's folder.

use std::os::unix::fs::symlink;

use serde_json::json;
use windlass_tests::{Cluster, RunnerSetup, resource, tool};

const SETTINGS: &str = "[user]
name = test
email = test@example.com
[init]
defaultBranch = main
[protocol \"file\"]
allow = always
[filter \"upper\"]
smudge = tr a-z A-Z
clean = tr A-Z a-z
";

/// `repo NAME` starts a repository and enters it, `put FILE TEXT` writes a file, `save` commits.
const COMMANDS: &str = r#"set -e
repo() { git init -q "$SANDBOX/$1" "${@:2}"; cd "$SANDBOX/$1"; }
put() { mkdir -p "$(dirname "$1")"; printf "$2\n" > "$1"; }
save() { git add --all; git commit -qm change; }
git lfs install --skip-repo
"#;

/// Each file with its executable bit and checksum, through every link, and the links that dangle.
const LIST: &str = r#"#!/bin/sh
find -L . -name .git -prune -o ! -type d -print | LC_ALL=C sort | while read -r file; do
  echo "$file $(test -x "$file" && echo executable) $(cksum 2>/dev/null < "$file" || echo dangling)"
done
"#;

struct Layout {
    /// Makes the repository `origin`.
    script: &'static str,
    /// The folder that is the source.
    path: &'static str,
    /// What both kinds of source are refused with, if no workspace can match the clone.
    refusal: Option<&'static str>,
}

fn same(path: &'static str, script: &'static str) -> Layout {
    Layout { script, path, refusal: None }
}

fn refused(refusal: &'static str, script: &'static str) -> Layout {
    Layout { script, path: "app", refusal: Some(refusal) }
}

fn compare(name: &str, Layout { script, path, refusal }: Layout) {
    let Some(lfs) = tool("git", "git sources").and_then(|_| tool("git-lfs", "git sources")) else {
        return;
    };
    let cluster = Cluster::with(&[], [RunnerSetup::named("a")]);
    let sandbox = &cluster.sandbox;
    symlink(lfs, sandbox.path("bin/git-lfs")).unwrap();
    sandbox.write("home/.gitconfig", SETTINGS);
    sandbox.write_program("bin/list", LIST);
    cluster.shell(&format!("{COMMANDS}{script}")).succeeds();
    cluster.shell("git clone -q --recurse-submodules origin clone").succeeds();
    let expected = cluster.shell(&format!("cd 'clone/{path}' && list")).succeeds().stdout;
    assert!(!expected.is_empty(), "{name} has no files");

    for (kind, source) in [
        ("git", json!({"git": {"url": sandbox.path("origin"), "path": path}})),
        ("path", json!({"path": format!("clone/{path}")})),
    ] {
        let script = format!("list > $SANDBOX/{kind}.seen");
        let task = json!({"name": "t", "kind": "Exec", "spec": {"script": script}});
        let spec = json!({"source": source, "tasks": [task]});
        let applied = cluster.apply_and_wait(&resource(kind, &spec.to_string()));
        if let Some(refusal) = refusal {
            assert_ne!(applied.says(refusal).code, Some(0), "{name} by {kind}");
            assert!(!sandbox.path(&format!("{kind}.seen")).exists(), "{name} ran by {kind}");
        } else {
            applied.succeeds();
            assert_eq!(sandbox.read(&format!("{kind}.seen")), expected, "{name} by {kind}");
        }
    }
}

layouts! { compare:
    tracked_files_that_ignore_files_name => same("app", r"
        repo origin; put app/terraform.tfvars 'size = 3'; put app/build/keep x; put app/notes.md x
        put app/.terraform/pinned x; put 'app/ä b[1].sh' x; chmod +x app/*.sh; save
        put .gitignore '*.tfvars\nbuild/'; put app/.gitignore '*.sh'; save
        put ~/.config/git/ignore '*.md'"),
    attributes_of_the_folder_and_of_its_parents => same("app", r"
        repo origin
        put .gitattributes '*.bat eol=crlf\n*.id ident\napp/docs export-ignore\n*.up filter=upper'
        put app/.gitattributes 'stamp export-subst\n*.enc filter=unknown\n*.ps1 working-tree-encoding=UTF-16LE'
        put app/run.bat 'a\nb'; put app/a.id '$Id$'; put app/docs/a x; put app/a.up text
        put app/stamp '$Format:%%H$'; put app/a.enc x; printf 'a\0\n\0' > app/a.ps1; save"),
    nested_submodules_with_relative_urls => same(".", r"
        repo deep; put .gitattributes '* eol=crlf'; put d 1; save
        repo lib; put .gitignore '*.yml'; put all.yml pinned; git add -f all.yml
        git submodule add -q ../deep vendor/deep; save
        repo origin; put .gitignore 'd'; git submodule add -q --name other.name ../lib group_vars; save
        cd ../lib; put all.yml newer; save"),
    submodules_that_a_clone_leaves_empty => same(".", r"
        repo lib; put a 1; save
        repo origin; put b 2; git submodule add -q ../lib lib
        git config -f .gitmodules submodule.lib.update none; save"),
    a_folder_of_a_submodule_that_links_to_its_parent => same("lib/app", r"
        repo lib; put app/a 1; ln -s ../../settings app/settings; save
        repo origin; put settings/b 2; git submodule add -q ../lib lib; save"),
    links_inside_and_out_of_the_folder => same("envs/prod", r"
        repo lib; put roles/web 1; save
        repo origin; git submodule add -q ../lib lib; put shared/v2/all.yml 2; put top.sh 3; chmod +x top.sh
        ln -s v2 shared/current; ln -s ../../top.sh shared/v2/top.sh; put envs/prod/own 4; cd envs/prod
        ln -s own alias; ln -s alias twice; ln -s built/later dangling; ln -s ../prod/own back
        ln -s ../../shared/current group_vars; ln -s ../../shared/v2 host_vars; ln -s ../../lib/roles roles
        save"),
    a_source_that_is_a_link => same("current", r"
        repo origin; put releases/v2/a 1; put releases/b 2; ln -s ../b releases/v2/b
        ln -s releases/v2 current; save"),
    lfs_content_also_in_a_submodule_and_behind_a_link => same("app", r"
        repo lib; git lfs track '*.bin'; put c.bin three; save
        repo origin; git lfs track '*.bin'; put 'app/a, [1].bin' one; put b.bin two; ln -s ../b.bin app/b
        git -C ../lib show HEAD:c.bin > app/pointer.txt
        git submodule add -q ../lib app/lib; save"),
    sha256_with_a_submodule => same(".", r"
        repo lib --object-format=sha256; put a 1; save
        repo origin --object-format=sha256; put b 2; git submodule add -q ../lib lib; save"),
    an_absolute_link => refused("`app/trace`", r#"
        repo origin; mkdir app; ln -s "$TRACE" app/trace; save"#),
    a_link_out_of_the_repository => refused("`app/up`", r"
        repo origin; mkdir app; ln -s ../../trace out; ln -s ../out app/up; save"),
    a_dangling_link_out_of_the_folder => refused("`app/vars`", r"
        repo origin; mkdir app; ln -s ../missing app/vars; save"),
}
