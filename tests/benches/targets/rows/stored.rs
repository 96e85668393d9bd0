//! A scheduler that holds very many resources.

use std::time::Instant;

use windlass_proto::v1::GetResourceRequest;
use windlass_tests::{Api, block_on, resource, until};

use crate::{
    Options,
    load::{DUMMY, apply, assert_ran, assert_ready, installation, tasks},
    samples::Samples,
    table::Line,
    usage::{MB, cache, disk, memory, peak_memory},
};

/// Of 10,000 resources each. The targets are for this many, and grow in step.
const APPLIES: usize = 10;
const MIB: f64 = 1024.0 * 1024.0;

/// Resources share what they have in common, so it is measured with much and with little of that.
pub fn measure(options: &Options) -> Vec<Line> {
    let spec = tasks(5, DUMMY);
    let own_params = |n| format!("\n  params: {{site: s{n}}}{spec}");
    let own_tasks = |n| spec.replace("name: t", &format!("name: t{n}-"));
    let mut lines = measure_with(options, APPLIES, "own params", own_params);
    lines.extend(measure_with(options, APPLIES, "own tasks", own_tasks));
    lines
}

pub fn million(options: &Options) -> Vec<Line> {
    let spec = tasks(5, DUMMY);
    measure_with(options, 10 * APPLIES, "own params", |n| {
        format!("\n  params: {{site: s{n}}}{spec}")
    })
}

fn measure_with(
    options: &Options,
    applies: usize,
    sort: &str,
    spec: impl Fn(usize) -> String,
) -> Vec<Line> {
    let each = options.scaled(10_000);
    let (total, times) = (applies * each, (applies / APPLIES) as f64);
    let mut cluster = installation();
    let one = |n| resource(&format!("r{n}"), &spec(n));
    let batches = (0..applies).map(|n| (n * each..(n + 1) * each).map(one).collect::<String>());
    let filling: f64 = batches.map(|batch| apply(&cluster, &batch)).sum();
    let (filled, peak) = (memory(cluster.scheduler.pid()), peak_memory(cluster.scheduler.pid()));
    assert_ready(&cluster, total);

    cluster.scheduler.kill();
    cache(&cluster.scheduler.data_dir());
    let start = Instant::now();
    cluster.scheduler.restart();
    let api = cluster.scheduler.api();
    until("the scheduler to serve", || block_on(is_ready(&api, total - 1)));
    let restart = start.elapsed().as_secs_f64();

    cluster.wait_for_runner(cluster.runners[0].name());
    let gets = block_on(get_times(&api, total, options.scaled(10_000)));
    let restarted = memory(cluster.scheduler.pid());
    assert_ready(&cluster, total);
    assert_ran(&cluster, "r0", 5);

    let stored = disk(&cluster.scheduler.data_dir()) / MB;
    let size = filled.max(restarted) / MIB;
    let [filled, peak, restarted] = [filled, peak, restarted].map(|bytes| bytes / MIB);
    vec![
        Line::new(format!("memory with {total} x 5 tasks Ready, {sort}"), format!("{size:.0} MiB"))
            .beside(format!("filled {filled:.0}, peak {peak:.0}, restarted {restarted:.0}"))
            .target(format!("at most {} MiB", 400.0 * times), size <= 400.0 * times),
        Line::new("from a start after kill -9 to serving", format!("{restart:.2} s"))
            .beside(format!("{stored:.0} MB on disk, filled in {filling:.0} s"))
            .target(format!("within {} s", 3.0 * times), restart <= 3.0 * times),
        Line::new("Get of a random resource", gets.show_tail())
            .target("p99 under 5 ms", gets.percentile(99) < 5.0),
    ]
}

/// The milliseconds of calls that are made one after another.
async fn get_times(api: &Api, resources: usize, calls: usize) -> Samples {
    let mut times = Vec::new();
    for _ in 0..calls {
        let start = Instant::now();
        assert!(is_ready(api, fastrand::usize(..resources)).await, "a resource is not Ready");
        times.push(1000.0 * start.elapsed().as_secs_f64());
    }
    times.into_iter().collect()
}

async fn is_ready(api: &Api, number: usize) -> bool {
    let request = GetResourceRequest { name: format!("r{number}"), ..Default::default() };
    let status = api.resources().get(request).await.ok().and_then(|it| it.into_inner().status);
    status.is_some_and(|status| {
        status.conditions.iter().any(|it| it.r#type == "Ready" && it.status == "True")
    })
}
