//! The web app and the API. A group of routes is a file with a `routes` function, and a line in [`api`].

mod assets;
mod browsing;
mod cluster;
mod critical;
mod curation;
mod fetch;
mod guard;
mod health;
mod imports;
mod jobs;
mod metrics;
mod mining;
mod packages;
mod pages;
mod problem;
mod prose;
mod regressions;
mod reproduction;
mod requests;
mod runs;
mod specification;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs},
    sync::Arc,
    time::Duration,
};

use axum::{Router, middleware, routing::get};
use utoipa_axum::router::OpenApiRouter;

pub use guard::Access;
use problem::Problem;
pub use specification::specification;

use crate::{
    cluster::Cluster,
    model::{Control, ErrorKind, RegressionId},
    service::{
        Service, ServiceError,
        analysis::{self, AnalyseAll},
        job_request::JobRequest,
        jobs::Jobs,
        packages::Downloads,
        regressions::resolve,
    },
};

/// How long requests under way may take once the server is told to stop.
const GRACE: Duration = Duration::from_secs(5);
const ANALYSIS_INTERVAL: Duration = Duration::from_secs(5);

fn api() -> OpenApiRouter<App> {
    let routes = OpenApiRouter::new()
        .merge(browsing::routes())
        .merge(cluster::routes())
        .merge(critical::routes())
        .merge(curation::routes())
        .merge(fetch::routes())
        .merge(health::routes())
        .merge(guard::routes())
        .merge(imports::routes())
        .merge(jobs::routes())
        .merge(metrics::routes())
        .merge(mining::routes())
        .merge(packages::routes())
        .merge(regressions::routes())
        .merge(reproduction::routes())
        .merge(runs::routes())
        .merge(specification::routes());
    OpenApiRouter::new().nest("/api/v1", routes)
}

fn router(app: App) -> Router {
    Router::from(api())
        .merge(pages::routes())
        .route("/metrics", get(metrics::get_metrics))
        .route("/assets/{name}", get(assets::asset))
        .layer(middleware::from_fn_with_state(app.clone(), guard::admit))
        .layer(middleware::from_fn(problem::explain))
        .layer(middleware::map_response(guard::protect))
        .layer(middleware::from_fn_with_state(app.clone(), requests::record))
        .with_state(app)
}

/// What every handler is given.
#[derive(Clone)]
struct App {
    service: Service,
    jobs: Arc<Jobs<JobRequest>>,
    downloads: Arc<Downloads>,
    cluster: Option<Arc<dyn Cluster>>,
    durations: metrics::RequestDurations,
    access: Access,
    /// Whether regressions are analysed in the background.
    analyses: bool,
}

impl App {
    /// Runs a use case on a thread that may block.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&App) -> Result<T, ServiceError> + Send + 'static,
    ) -> Result<T, Problem> {
        let app = self.clone();
        Ok(tokio::task::spawn_blocking(move || work(&app)).await.map_err(Problem::fault)??)
    }

    /// As [`Self::call`], for work on the regression whose id a path gives as `text`.
    async fn call_on<T: Send + 'static>(
        &self,
        text: String,
        work: impl FnOnce(&Service, RegressionId) -> Result<T, ServiceError> + Send + 'static,
    ) -> Result<T, Problem> {
        self.call(move |app| work(&app.service, resolve(&app.service, &text)?)).await
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("{0:?} is not an address with a port; write it as 127.0.0.1:8080")]
    BadAddress(String),
    #[error("{0} is already in use; stop what listens there, or choose another port with --listen")]
    Busy(SocketAddr),
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Unavailable(SocketAddr, io::Error),
}

impl ServerError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::BadAddress(_) => ErrorKind::BadInput,
            Self::Busy(_) | Self::Unavailable(..) => ErrorKind::Environment,
        }
    }
}

/// A port that is taken, and not yet served.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    access: Access,
    /// Whether critical changes are computed in the background.
    pub analyses: bool,
    /// Whose runs the dashboard shows.
    pub cluster: Option<Arc<dyn Cluster>>,
}

impl Server {
    /// `address` is `host:port`, or a port alone for loopback.
    pub fn bind(address: &str) -> Result<Self, ServerError> {
        let wanted = match address.parse::<u16>() {
            Ok(port) => Some((Ipv4Addr::LOCALHOST, port).into()),
            Err(_) => address.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6)),
        };
        let wanted = wanted.ok_or_else(|| ServerError::BadAddress(address.to_owned()))?;
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::AddrInUse => ServerError::Busy(wanted),
            _ => ServerError::Unavailable(wanted, error),
        };
        let listener = TcpListener::bind(wanted).map_err(failed)?;
        Ok(Self {
            address: listener.local_addr().map_err(failed)?,
            access: Access::on(wanted.ip()),
            listener,
            analyses: true,
            cluster: None,
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn access(&self) -> Access {
        self.access
    }

    /// Asks for tokens whatever the address, as is needed behind a proxy.
    pub fn public(self) -> Self {
        Self { access: Access::Public, ..self }
    }

    /// Serves until `control` is cancelled. Unfinished jobs are left for the next start.
    pub fn run(self, service: Service, jobs: Jobs<JobRequest>, control: &Control) -> Result<(), ServerError> {
        let Self { listener, address, access, analyses, cluster } = self;
        let failed = |error| ServerError::Unavailable(address, error);
        let app = App {
            service,
            jobs: Arc::new(jobs),
            downloads: Arc::default(),
            cluster,
            durations: Default::default(),
            access,
            analyses,
        };
        let jobs = app.jobs.clone();
        let stop = control.clone();
        // Stopping the jobs ends their event streams, which would else hold the server open.
        let shutdown = async move {
            cancelled(&stop).await;
            jobs.stop();
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().max_blocking_threads(64).enable_all().build();
        let runtime = runtime.map_err(failed)?;
        let served = runtime.block_on(async {
            listener.set_nonblocking(true)?;
            analyses.then(|| tokio::spawn(keep_analysing(app.clone())));
            let serving = axum::serve(tokio::net::TcpListener::from_std(listener)?, router(app.clone()));
            tokio::select! {
                served = serving.with_graceful_shutdown(shutdown) => served,
                () = async { cancelled(control).await; tokio::time::sleep(GRACE).await } => Ok(()),
            }
        });
        runtime.shutdown_timeout(GRACE);
        served.map_err(failed)
    }
}

/// Queues the analysis of whatever awaits it. Mining may go on in another process, so the store is polled.
async fn keep_analysing(app: App) {
    let mut submitted = Vec::new();
    loop {
        let waiting = app.call(|app| analysis::awaiting(&app.service, "")).await.unwrap_or_default();
        // What could not be analysed is not tried again before the next start.
        if waiting.iter().any(|id| !submitted.contains(id))
            && app.submit(|_| Ok(JobRequest::Analyse(AnalyseAll {}))).await.is_ok()
        {
            submitted = waiting;
        }
        tokio::time::sleep(ANALYSIS_INTERVAL).await;
    }
}

async fn cancelled(control: &Control) {
    while control.check().is_ok() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
