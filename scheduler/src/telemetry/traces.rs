//! A trace for each run that ends, with a span for each attempt.
//!
//! It is made from the run's table, so it is whole even if the run outlived a scheduler.

use std::time::{Duration, SystemTime};

use opentelemetry::{
    Context, KeyValue,
    trace::{Span, Status, TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracer, SdkTracerProvider},
};
use reqwest::Url;
use tonic::transport::{self, Channel, ClientTlsConfig, Endpoint};
use windlass_core::{
    AttemptId, AttemptOutcome, Milestone, RunState, RunTable, TaskId, TaskIndex, Time, Uid,
};
use windlass_spec::Metadata;

use super::{TelemetryError, batch::Committed};
use crate::words;

/// Spans that wait to be sent. It has room for the largest run; what does not fit is dropped.
const QUEUE: usize = 16_384;
const FAREWELL: Duration = Duration::from_secs(2);
/// How long a collector has for each of a connection, a handshake, a batch and a ping.
const COLLECTOR_TIME: Duration = Duration::from_secs(10);

pub(super) struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Traces {
    pub fn new(collector: &Url) -> Result<Self, TelemetryError> {
        let channel = channel(collector).map_err(|it| TelemetryError::Collector(it.into()))?;
        let exporter = SpanExporter::builder().with_tonic().with_channel(channel);
        let batching = BatchConfigBuilder::default().with_max_queue_size(QUEUE).build();
        let exporter = exporter.build().map_err(|it| TelemetryError::Collector(it.into()))?;
        let provider = SdkTracerProvider::builder()
            .with_resource(Resource::builder().with_service_name("windlass").build())
            .with_span_processor(
                BatchSpanProcessor::builder(exporter).with_batch_config(batching).build(),
            )
            .build();
        Ok(Self { tracer: provider.tracer("windlass"), provider })
    }

    pub fn record(&self, batch: &Committed) {
        for milestone in batch.milestones {
            if let Milestone::RunEnded(uid, number) = *milestone
                && let Some((metadata, table)) = batch.run(uid, number)
            {
                self.record_run(uid, metadata, table);
            }
        }
    }

    pub fn finish(&self) {
        if let Err(error) = self.provider.shutdown_with_timeout(FAREWELL) {
            tracing::warn!(%error, "the last traces were not sent");
        }
    }

    fn record_run(&self, uid: Uid, metadata: &Metadata, table: &RunTable) {
        let header = &table.header;
        let Some((ended, (outcome, why))) = header.ended.zip(header.outcome()) else {
            return;
        };
        let attributes = [
            KeyValue::new("windlass.namespace", metadata.namespace.clone()),
            KeyValue::new("windlass.resource", metadata.name.clone()),
            KeyValue::new("windlass.run", i64::from(header.number.0)),
            KeyValue::new("windlass.cause", words::cause(header.cause)),
            KeyValue::new("windlass.requester", header.requester.clone()),
            KeyValue::new("windlass.outcome", words::run_state(outcome)),
        ];
        let name = format!("run {}", header.plans.join(","));
        let mut span = (self.tracer.span_builder(name.trim_end().to_owned()))
            .with_start_time(system_time(header.started))
            .with_attributes(attributes)
            .start_with_context(&self.tracer, &Context::new());
        if outcome == RunState::Failed {
            span.set_status(Status::error(why));
        }
        let run = Context::new().with_span(span);
        for index in table.rows.keys() {
            self.record_task(uid, table, *index, &run);
        }
        run.span().end_with_timestamp(system_time(ended));
    }

    fn record_task(&self, resource: Uid, table: &RunTable, index: TaskIndex, run: &Context) {
        let row = table.rows.get(&index).filter(|row| row.kept_from.is_none());
        let Some((row, instance)) = row.zip(table.header.instances.get(index.position())) else {
            return;
        };
        let task = TaskId { resource, run: table.header.number, index };
        for (attempt, end) in row.attempts.iter().filter_map(|it| Some((it, it.end?))) {
            let id = AttemptId { task, nonce: attempt.nonce };
            let attributes = [
                KeyValue::new("windlass.task", instance.name.clone()),
                KeyValue::new("windlass.kind", instance.kind.to_string()),
                KeyValue::new("windlass.attempt", id.to_string()),
                KeyValue::new("windlass.runner", attempt.runner.0.clone()),
                KeyValue::new("windlass.outcome", words::outcome(end.outcome)),
            ];
            let mut span = (self.tracer.span_builder(instance.to_string()))
                .with_start_time(system_time(attempt.started))
                .with_attributes(attributes)
                .start_with_context(&self.tracer, run);
            if end.outcome == AttemptOutcome::Failed {
                span.set_status(Status::error(""));
            }
            span.end_with_timestamp(system_time(end.time));
        }
    }
}

/// The exporter's own channel has a time limit only for calls, and would wait for a handshake for
/// ever.
fn channel(collector: &Url) -> Result<Channel, transport::Error> {
    let mut endpoint = Endpoint::from_shared(collector.to_string())?
        .connect_timeout(COLLECTOR_TIME)
        .timeout(COLLECTOR_TIME)
        .http2_keep_alive_interval(COLLECTOR_TIME / 2)
        .keep_alive_timeout(COLLECTOR_TIME);
    if collector.scheme() == "https" {
        let tls = ClientTlsConfig::new().with_native_roots().timeout(COLLECTOR_TIME);
        endpoint = endpoint.tls_config(tls)?;
    }
    Ok(endpoint.connect_lazy())
}

fn system_time(time: Time) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(time.0)
}
