//! What the benchmarks share: measuring, reporting, and the project's own build tool to compare with.

pub mod installation;
pub mod meter;
pub mod plain;
mod results;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use regminer::{
    build::plan::BuildTool,
    probe::{Engine, Settings},
    sandbox::Isolation,
};
use serde::Serialize;

/// The folders of the cache that hold downloads.
pub const DOWNLOADS: [&str; 3] = ["toolchains", "maven", "maven-misses"];

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The benchmark is its own launcher, so its `main` starts with `sandbox::enter_if_asked`.
pub fn engine(cache: &Path) -> Result<Arc<Engine>> {
    engine_preferring(BuildTool::Maven, cache)
}

pub fn engine_preferring(preferred_tool: BuildTool, cache: &Path) -> Result<Arc<Engine>> {
    let (cache, launcher) = (cache.to_owned(), std::env::current_exe()?);
    Ok(Engine::new(&Settings { cache, isolation: Isolation::Bubblewrap, launcher, preferred_tool })?)
}

/// The given folder, or else the one that `regminer` uses.
pub fn cache_folder(given: Option<PathBuf>) -> Result<PathBuf> {
    let cache = given.or(dirs::cache_dir().map(|base| base.join("regminer"))).ok_or("name a cache with --cache")?;
    fs::create_dir_all(&cache)?;
    Ok(cache.canonicalize()?)
}

/// The first column is set to the left, and the others to the right.
pub fn print_table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rows: Vec<_> = [heading.map(String::from)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &rows {
        let rest: String = (1..N).map(|column| format!("  {:>1$}", row[column], width(column))).collect();
        println!("{:<1$}{rest}", row[0], width(0));
    }
    println!();
}

/// Writes the figures together with the command and the hardware that gave them.
pub fn write_json(path: &Path, figures: &impl Serialize) -> Result<()> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    let report = serde_json::json!({
        "arguments": std::env::args().skip(1).filter(|word| word != "--bench").collect::<Vec<_>>(),
        "optimised": !cfg!(debug_assertions),
        "processor": model,
        "cores": std::thread::available_parallelism()?,
        "figures": figures,
    });
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, serde_json::to_vec_pretty(&report)?)?;
    eprintln!("Wrote {}", path.display());
    Ok(())
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let middle = [values.len().saturating_sub(1) / 2, values.len() / 2];
    middle.map(|at| values.get(at).copied().unwrap_or(f64::NAN)).iter().sum::<f64>() / 2.0
}

/// A new cache that shares these folders with the usual one. All others start empty.
pub fn cache_with(shared: &[&str], context: &crate::Context) -> Result<tempfile::TempDir> {
    let cache = tempfile::Builder::new().prefix("cold").tempdir_in(&context.cache)?;
    for name in shared {
        fs::create_dir_all(context.cache.join(name))?;
        std::os::unix::fs::symlink(context.cache.join(name), cache.path().join(name))?;
    }
    Ok(cache)
}

/// How many files have been downloaded from Maven repositories.
pub fn count_downloads(context: &crate::Context) -> usize {
    let entries = walkdir::WalkDir::new(context.cache.join("maven")).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).count()
}

/// Does `work` while another thread keeps a core busy.
pub fn beside_busy_loop<T>(work: impl FnOnce() -> T) -> T {
    let (over, is_over) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || while is_over.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {});
        let _over = over;
        work()
    })
}
