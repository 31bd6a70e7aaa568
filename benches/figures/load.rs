//! `load`: many clients searching one server, while it is idle and while it mines.

use std::{
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Context,
    search::{self, Server, Words},
    support::{self, Result},
};

/// Throughput and latency of search under many clients, while the server is idle and while it mines
#[derive(Args)]
pub struct Load {
    /// The repository to mine. That has to take longer than the measurement
    clone: PathBuf,
    /// How many clients search at once, each without a pause
    #[arg(long, value_name = "N", default_value_t = 64)]
    clients: usize,
    /// How many generated records the server starts with
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    records: usize,
    /// How long each of the two measurements takes
    #[arg(long, value_name = "N", default_value_t = 30)]
    seconds: u64,
}

#[derive(Serialize)]
struct Figures {
    requests: usize,
    failures: Vec<String>,
    per_second: f64,
    median_ms: f64,
    p99_ms: f64,
}

impl Load {
    pub fn run(self, context: &Context) -> Result<()> {
        let (data, mut words) = (tempfile::tempdir()?, Words::new(context.seed));
        search::fill(data.path(), self.records, &mut words, |_| {})?;
        let queries: Vec<_> = (0..5000).map(|number| words.query(number)).collect();
        let server = Server::start(data.path(), &["--cache", &context.cache.to_string_lossy()])?;
        server.search("")?;
        let idle = self.measure(&server, &queries);

        let projects = format!("{}/api/v1/projects", server.url);
        let order = json!({ "source": self.clone.canonicalize()? }).to_string();
        server
            .client
            .post(&projects)
            .header("content-type", "application/json")
            .body(order)
            .send()?
            .error_for_status()?;
        let probes = || -> Result<u64> {
            let project = serde_json::from_slice::<Value>(&server.client.get(&projects).send()?.bytes()?)?[0].take();
            if !matches!(project["state"].as_str(), Some("queued" | "running")) {
                return Err(format!("mining has ended too early: {project}").into());
            }
            Ok(project["progress"]["probes"].as_u64().unwrap_or(0))
        };
        while probes()? == 0 {
            thread::sleep(Duration::from_millis(200));
        }
        let (before, mining) = (probes()?, self.measure(&server, &queries));
        let made = probes()? - before;

        let lines = [("idle", &idle), ("mining", &mining)].map(|(name, it)| {
            let [rate, median, p99] = [it.per_second, it.median_ms, it.p99_ms].map(|figure| format!("{figure:.0}"));
            [name.into(), it.requests.to_string(), it.failures.len().to_string(), rate, median, p99]
        });
        support::print_table(["Server", "requests", "failed", "a second", "median ms", "p99 ms"], lines);
        println!("Mining made {made} probes meanwhile.");
        context.save("load", &json!({ "idle": idle, "mining": mining, "probes": made }))
    }

    fn measure(&self, server: &Server, queries: &[String]) -> Figures {
        let start = Instant::now();
        let client = |number: usize| -> Vec<_> {
            let own = queries.iter().cycle().skip(number * queries.len() / self.clients);
            let timed = own.take_while(|_| start.elapsed().as_secs() < self.seconds).map(|query| {
                let sent = Instant::now();
                server.search(query).map(|_| sent.elapsed()).map_err(|error| error.to_string())
            });
            timed.collect()
        };
        let results: Vec<_> = thread::scope(|scope| {
            let clients: Vec<_> = (0..self.clients).map(|number| scope.spawn(move || client(number))).collect();
            clients
                .into_iter()
                .flat_map(|it| it.join().unwrap_or_else(|_| vec![Err("a client panicked".into())]))
                .collect()
        });
        let times: Vec<_> = results.iter().flatten().copied().collect();
        Figures {
            requests: results.len(),
            per_second: times.len() as f64 / start.elapsed().as_secs_f64(),
            median_ms: search::percentile_ms(times.clone(), 0.5),
            p99_ms: search::percentile_ms(times, 0.99),
            failures: results.into_iter().filter_map(std::result::Result::err).collect(),
        }
    }
}
