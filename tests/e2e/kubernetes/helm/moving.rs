//! Objects that pass between a chart and an `Apply`, and releases between resources.

use windlass_tests::resource;

use super::{Rig, shop, with_both};
use crate::kubernetes::{config_maps, names};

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
