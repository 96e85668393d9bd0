//! Objects that pass between a chart and an `Apply`, and releases between resources.

use windlass_tests::resource;

use super::{Rig, shop, with_both};
use crate::kubernetes::{config_maps, names, widgets};

with_both! {
    an_object_outlives_its_moves_between_a_chart_and_an_apply,
}

fn an_object_outlives_its_moves_between_a_chart_and_an_apply(program: &str) {
    let Some(rig) = Rig::start(program, "moving") else { return };
    let Rig { cluster, kube } = &rig;
    let deploy = |in_chart: &[&str], applied: &[&str]| {
        rig.write("templates/more.yaml", &config_maps(in_chart));
        cluster.sandbox.write("src/plain.yaml", config_maps(applied));
        let tasks = "{name: t, kind: Helm, spec: {chart: chart}},
            {name: plain, kind: Apply, spec: {resources: [plain.yaml], adopt: true}}";
        let spec = format!("{{source: {{path: src}}, tasks: [{tasks}]}}");
        cluster.apply_and_wait(&resource("shop", &spec)).succeeds();
    };
    deploy(&["dropped", "store"], &["other"]);
    let uid = rig.field("configmap/store", "/metadata/uid");
    deploy(&[], &["other", "store"]);
    assert_eq!(names(kube, "configmaps"), "other settings store");

    let owner = [
        "meta.helm.sh/release-name=shop-t",
        &format!("meta.helm.sh/release-namespace={program}-moving"),
    ];
    kube.kubectl(&["annotate", "configmap/store", owner[0], owner[1]]).succeeds();
    deploy(&["store"], &["other"]);
    assert_eq!(rig.field("configmap/store", "/metadata/uid"), uid);
    cluster.run("delete shop --yes --wait").succeeds();
    assert_eq!(names(kube, "configmaps"), "");
}

#[test]
fn another_resources_release_is_refused_unless_it_is_adopted() {
    let Some(rig) = Rig::start("helm", "owned") else { return };
    rig.deploy("").succeeds();
    let other = |more| {
        shop(&format!("chart: chart, release: shop-t, {more}")).replace("name: shop", "name: other")
    };
    rig.cluster.apply_and_wait(&other("")).fails().says("another resource owns");
    rig.cluster.apply_and_wait(&other("adopt: true")).succeeds();
    rig.cluster.run("delete shop --yes --wait").succeeds();
    assert_eq!(names(&rig.kube, "configmaps"), "settings");
}

#[test]
fn an_object_moves_from_one_chart_to_the_next() {
    let Some(rig) = Rig::start("helm", "splitting") else { return };
    let write = |path: &str, text: &str| rig.cluster.sandbox.write(&format!("src/{path}"), text);
    write("second/Chart.yaml", "{apiVersion: v2, name: second, version: 1.0.0}");
    let tasks =
        "{name: a, kind: Helm, spec: {chart: chart}}, {name: b, kind: Helm, spec: {chart: second}}";
    let manifest = resource("shop", &format!("{{source: {{path: src}}, tasks: [{tasks}]}}"));
    for (first, second) in [(&["store"][..], &["other"][..]), (&[], &["other", "store"])] {
        write("chart/templates/more.yaml", &config_maps(first));
        write("second/templates/more.yaml", &config_maps(second));
        rig.cluster.apply_and_wait(&manifest).succeeds();
        assert_eq!(names(&rig.kube, "configmaps"), "other settings store");
    }
}

#[test]
fn a_release_with_values_of_its_own_is_not_reset_unasked() {
    let Some(rig) = Rig::start("helm", "valued") else { return };
    rig.helm("install shop-t src/chart --set text=mine");
    rig.deploy("").fails().says("helm get values");
    assert_eq!(rig.text(), "mine");
    rig.deploy("values: {text: declared}").succeeds();
}

#[test]
fn a_crd_is_not_replaced_by_a_chart_that_does_not_render_or_by_a_strangers() {
    let Some(rig) = Rig::start("helm", "schemas") else { return };
    let with = |group: &str, name: &str| {
        widgets(group).replace("plural: widgets", &format!("plural: widgets, shortNames: [{name}]"))
    };
    let short_name =
        |group: &str| rig.field(&format!("crd/widgets.{group}"), "/spec/names/shortNames/0");
    let (own, theirs) = ("own.schemas.example.com", "their.schemas.example.com");
    rig.kube.apply(&with(theirs, "theirs"));
    rig.write("crds/widgets.yaml", &with(theirs, "mine"));
    rig.deploy("").fails().says("is not as the chart has it");
    assert_eq!(short_name(theirs), "theirs");

    rig.write("crds/widgets.yaml", &with(own, "first"));
    rig.deploy("").succeeds();
    rig.write("crds/widgets.yaml", &with(own, "second"));
    rig.write("templates/needy.yaml", "# {{ required \"set b\" .Values.b }}");
    rig.deploy("").fails().says("set b");
    assert_eq!(short_name(own), "first");
    rig.deploy("values: {b: given}").succeeds();
    assert_eq!(short_name(own), "second");
}

#[test]
fn a_charts_helmignore_does_not_reach_into_a_packed_subchart() {
    let Some(rig) = Rig::start("helm", "packed") else { return };
    let group = "packed.example.com";
    rig.cluster.sandbox.write("part/Chart.yaml", "{apiVersion: v2, name: part, version: 1.0.0}");
    rig.cluster.sandbox.write("part/crds/widgets.yml", widgets(group));
    rig.helm("package part --destination src/chart/charts");
    rig.write(".helmignore", "*.yml");
    rig.deploy("").succeeds();
    assert!(rig.kube.get(&format!("crd/widgets.{group}")).is_some());
}
