//! The time from SQL text to optimized SQL text for all queries of each workload, and the time that
//! each of the scheduler's pruning filters saves.

#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../tests/suite/corpus.rs"]
mod corpus;

use std::hint::black_box;

use corpus::{Corpus, WORKLOADS};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use isoplan::optimize::{OptimizeOptions, optimize};
use isoplan::plan::Rel;
use isoplan::sql::{self, Dialect};

fn workloads(criterion: &mut Criterion) {
    let Some(corpus) = Corpus::find() else { return };
    for name in WORKLOADS {
        let (schema, queries) = corpus.workload(name);
        let bind =
            |(_, text): &(String, String)| sql::bind(text, &schema, Dialect::Generic).unwrap();
        let plans: Vec<Rel> = queries.iter().map(bind).collect();
        let mut group = criterion.benchmark_group(name);
        group.sample_size(10).throughput(Throughput::Elements(queries.len() as u64));

        let defaults = OptimizeOptions::default();
        group.bench_function("text to text", |bencher| {
            bencher.iter(|| {
                for query in &queries {
                    let optimized = optimize(&bind(query), &defaults).unwrap();
                    black_box(sql::write(&optimized.plan, Dialect::Generic).unwrap());
                }
            });
        });
        for (label, pattern_filter, ineffective_filter) in [
            ("both filters", true, true),
            ("no pattern filter", false, true),
            ("no ineffective filter", true, false),
            ("no filter", false, false),
        ] {
            let mut options = OptimizeOptions::default();
            options.search.pattern_filter = pattern_filter;
            options.search.ineffective_filter = ineffective_filter;
            let run = |plan| optimize(plan, &options).unwrap();
            group.bench_function(label, |bencher| {
                bencher.iter(|| Vec::from_iter(plans.iter().map(run)))
            });
        }
        group.finish();
    }
}

criterion_group!(benches, workloads);
criterion_main!(benches);
